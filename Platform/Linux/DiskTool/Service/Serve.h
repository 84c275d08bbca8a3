/** @file
  The resident service, which looks after running volumes.

  No data's safety waits for it: whatever starts a volume has run the guard.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_SERVE_H_
#define SERVICE_SERVE_H_

#include <Base.h>

/** Runs until a signal ends the process. Returns only with a refusal. **/
VOID Serve (VOID);

/** Puts back what must not outlast the service, however that ended. **/
VOID ServeStandDown (VOID);

#endif
