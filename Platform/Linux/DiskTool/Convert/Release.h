/** @file
  Plans to part a volume from its cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RELEASE_H_
#define RELEASE_H_

#include "Convert/Job.h"

/** Sets NeedsWriteBack to FALSE, or refuses, where the open volume's cache may be older than its slow drive. **/
BOOLEAN
ReleaseCheckHistory (IN OUT JOB *Job);

/** Plans the write-back, if the open volume needs one. **/
VOID
ReleasePlanWriteBack (IN OUT JOB *Job);

/** Plans the write-back, and the mark after which the cache no longer counts. **/
VOID
ReleasePlan (IN OUT JOB *Job);

#endif
