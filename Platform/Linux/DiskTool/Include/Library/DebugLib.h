/** @file
  MdePkg's ASSERT over the C library's.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef HOST_DEBUG_LIB_H_
#define HOST_DEBUG_LIB_H_

#include <assert.h>

#define ASSERT assert

#endif
