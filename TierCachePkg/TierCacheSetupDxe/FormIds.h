/** @file
  Numbers that the VFR and the C code share.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef FORM_IDS_H_
#define FORM_IDS_H_

// The VFR compiler's preprocessor takes this only on one line.
// clang-format off
#define SETUP_FORMSET_GUID { 0xd81c47e9, 0x52b0, 0x4a3f, { 0xb6, 0x7d, 0x09, 0xf3, 0xa8, 0x4e, 0x21, 0xc5 } }
// clang-format on

//
// Each form's number is also that of the label where its contents start, and of its
// hidden question, through which the browser says that the form is being opened.
//
#define FORM_MAIN    1
#define FORM_VOLUME  2
#define FORM_MODULE  3
#define FORM_CONFIRM 4

#define LABEL_END 0xFFFF

#define QUESTION_CONFIRM 0x10

//
// The first of a run of questions.
//
#define QUESTION_ACTION 0x100
#define QUESTION_VOLUME 0x200
#define QUESTION_MODULE 0x300
#define QUESTION_RUN    0x100

#endif
