/** @file
  A disk's two partition tables: the outer one of the plain disk, and the inner one of the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TABLES_H_
#define TABLES_H_

#include "Convert/Job.h"

/** Plans the removal of the plain disk's table from a volume whose own table is Inner. **/
VOID
TablesPlanRemovingOuter (IN OUT JOB *Job, IN CONST GPT *Inner, IN UINT64 DataOffset, IN BOOLEAN WriteBackup);

/**
  Looks for a volume's table that an interrupted job left on a plain disk, whose table is Job->Table.

  @param[out] End  Of the table, which starts at USUAL_DATA_OFFSET; that offset where there is none.
**/
BOOLEAN
TablesFindLeftover (IN OUT JOB *Job, OUT UINT64 *End);

/** Refuses a table that would stay valid on the plain disk beside the superblock. **/
BOOLEAN
TablesCheckSize (IN CONST JOB *Job);

/** Refuses a plain disk that holds data but no partition table. Status is what GptRead() said of it. **/
BOOLEAN
TablesCheckNotBare (IN CONST JOB *Job, IN GPT_STATUS Status);

#endif
