/** @file
  Times pieces of work against each other, in processor time.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef STOPWATCH_H_
#define STOPWATCH_H_

#include <Base.h>
#include <time.h>

typedef struct {
  VOID (*Run) (VOID);
  double Seconds; ///< The shortest run, which is the one least disturbed.
} CONTESTANT;

STATIC inline double
Now (VOID)
{
  struct timespec Time;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &Time);
  return (double)Time.tv_sec + ((double)Time.tv_nsec / 1e9);
}

/** Runs the contestants in turn, so that all meet the same load on the machine. **/
STATIC inline VOID
Race (IN OUT CONTESTANT *Contestants, IN UINTN Count, IN UINTN Rounds)
{
  for (UINTN Turn = 0; Turn < Count * Rounds; Turn++) {
    CONTESTANT *Next = &Contestants[Turn % Count];
    double Start = Now ();
    double Seconds;

    Next->Run ();
    Seconds = Now () - Start;
    Next->Seconds = (Turn < Count) ? Seconds : MIN (Next->Seconds, Seconds);
  }
}

#endif
