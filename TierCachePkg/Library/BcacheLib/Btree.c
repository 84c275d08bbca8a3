/** @file
  Walks and verifies the whole btree, and lists the leaves of our inode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

typedef struct {
  UINT64 Upper;
  UINT64 Pointer;
  UINT32 Size;
} CHILD;

/// An inner node on the way down.
typedef struct {
  CHILD *Children;
  UINTN Count;
  UINTN Next;
} BRANCH;

typedef struct {
  BCACHE_MAP *Map;
  UINT64 Covered; ///< Every position below this has its leaf.
  UINT64 NodesFound;
  UINT32 Depth;
  BRANCH Path[BCACHE_LIMIT_TREE_LEVELS];
} WALK;

STATIC CHILD
DecodeChild (IN CONST UINT64 *Key)
{
  CHILD Child;

  Child.Upper = POSITION (BCACHE_KEY_INODE (Key), MIN (BCACHE_KEY_END (Key), POSITION_MAX_SECTOR));
  Child.Pointer = BCACHE_KEY_POINTER (Key);
  Child.Size = BCACHE_KEY_SECTORS (Key) * BCACHE_SECTOR_SIZE;
  return Child;
}

/** Checks an inner node's keys and applies their pointers, so that freed children turn stale. **/
STATIC BCACHE_STATUS
ApplyInnerSet (IN OUT BCACHE_MAP *Map, IN CONST BCACHE_KEY_SET *Set)
{
  CONST UINT64 *Key = (CONST UINT64 *)(Set + 1);
  CONST UINT64 *Limit = Key + Set->KeyWords;
  UINT64 Previous = 0;

  for (; Key < Limit; Key += BCACHE_KEY_WORDS (Key)) {
    if (!KeyFits (Key, Limit) || !IsMetadataKey (Map, Key) || (DecodeChild (Key).Upper < Previous)) {
      return BcacheBadNode;
    }

    Previous = DecodeChild (Key).Upper;
    (VOID) ApplyPointer (Map, BCACHE_KEY_POINTER (Key));
  }

  return BcacheOk;
}

/** Adds a checked set's live children as a layer of one-position runs, whose values are word indexes in the node. **/
STATIC BCACHE_STATUS
AddInnerSet (IN OUT BCACHE_MAP *Map, IN CONST BCACHE_KEY_SET *Set)
{
  CONST UINT64 *Key = (CONST UINT64 *)(Set + 1);
  CONST UINT64 *Limit = Key + Set->KeyWords;
  UINT64 Previous = 0;
  RUN *Run;

  RETURN_IF_FAILED (OverlayReserve (Map, &Map->Scratch, Set->KeyWords / 3));
  for (; Key < Limit; Key += BCACHE_KEY_WORDS (Key)) {
    if ((DecodeChild (Key).Upper > Previous) && IsCurrent (Map, BCACHE_KEY_POINTER (Key))) {
      Previous = DecodeChild (Key).Upper;
      Run = &Map->Scratch.Runs[Map->Scratch.Count++];
      Run->Start = Previous - 1;
      Run->End = Previous;
      Run->Value = (UINT64)(Key - (CONST UINT64 *)Map->NodeBuffer);
    }
  }

  return OverlayCloseLayer (Map, &Map->Scratch);
}

STATIC BCACHE_STATUS
ForEachSet (
  IN OUT BCACHE_MAP *Map, IN OUT NODE_READER *Node, IN BCACHE_STATUS (*Visit) (BCACHE_MAP *, CONST BCACHE_KEY_SET *))
{
  CONST BCACHE_KEY_SET *Set;

  for (Node->Next = 0;;) {
    RETURN_IF_FAILED (NextKeySet (Map, Node, &Set));
    if (Set == NULL) {
      return BcacheOk;
    }

    RETURN_IF_FAILED (Visit (Map, Set));
  }
}

STATIC BCACHE_STATUS
EnterInnerNode (IN OUT WALK *Walk, IN CONST CHILD *Parent)
{
  BCACHE_MAP *Map = Walk->Map;
  CONST OVERLAY *Live = &Map->Scratch;
  BRANCH *Branch = &Walk->Path[Walk->Depth];
  NODE_READER Node;
  UINTN Index;

  OverlayClear (&Map->Scratch);
  RETURN_IF_FAILED (ReadNode (Map, Parent->Pointer, Parent->Size, &Node));
  RETURN_IF_FAILED (ForEachSet (Map, &Node, ApplyInnerSet));
  RETURN_IF_FAILED (ForEachSet (Map, &Node, AddInnerSet));
  RETURN_IF_FAILED (OverlayFlatten (Map, &Map->Scratch));

  // The children must cover the node's range exactly, or data is unaccounted for.
  if (
    (Live->Count == 0) || (Live->Runs[0].End <= Walk->Covered) || (Live->Runs[Live->Count - 1].End != Parent->Upper)) {
    return BcacheBadTree;
  }

  RETURN_IF_FAILED (MapAllocate (Map, Live->Count, sizeof (CHILD), (VOID *)&Branch->Children));
  for (Index = 0; Index < Live->Count; Index++) {
    Branch->Children[Index] = DecodeChild ((CONST UINT64 *)Node.Bytes + Live->Runs[Index].Value);
  }

  Branch->Count = Live->Count;
  Branch->Next = 0;
  Walk->NodesFound += Live->Count;
  Walk->Depth++;
  return BcacheOk;
}

/** Verifies a leaf or, where Size is 0, stands in for a subtree that salvage has given up. **/
STATIC BCACHE_STATUS
AddLeaf (IN OUT WALK *Walk, IN CONST CHILD *Child, IN UINT32 Size)
{
  BCACHE_MAP *Map = Walk->Map;
  LEAF Leaf;

  ZeroMem (&Leaf, sizeof (Leaf));
  Leaf.Lower = Walk->Covered;
  Leaf.Upper = Child->Upper;
  Leaf.Pointer = Child->Pointer;
  RETURN_IF_FAILED (VerifyLeaf (Map, &Leaf, Size));
  Walk->Covered = Leaf.Upper;
  if ((Leaf.Upper > Map->Origin) && (Leaf.Lower < POSITION (Map->Figures.Inode, POSITION_MAX_SECTOR))) {
    RETURN_IF_FAILED (MapGrow (Map, Map->LeafCount + 1, sizeof (LEAF), (VOID *)&Map->Leaves, &Map->LeafCapacity));
    CopyMem (&Map->Leaves[Map->LeafCount++], &Leaf, sizeof (Leaf));
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
VisitNode (IN OUT WALK *Walk, IN CONST CHILD *Child)
{
  BCACHE_MAP *Map = Walk->Map;
  BCACHE_STATUS Status;

  ReportProgress (Map, BcacheTaskTree, Map->Figures.Nodes++, Walk->NodesFound);
  if (!IsCurrent (Map, Child->Pointer) || !ClaimBucket (Map, BucketOf (Map, Child->Pointer))) {
    Status = BcacheBadTree;
  } else if (Walk->Depth + 1 == Map->Figures.TreeLevels) {
    return AddLeaf (Walk, Child, Child->Size);
  } else {
    Status = EnterInnerNode (Walk, Child);
  }

  return ((Status != BcacheOk) && CanSkip (Map, Status)) ? AddLeaf (Walk, Child, 0) : Status;
}

BCACHE_STATUS
VerifyTree (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *RootKey, IN UINT32 RootLevel)
{
  WALK Walk;
  CHILD Root = DecodeChild (RootKey);
  BRANCH *Branch;
  BCACHE_STATUS Status;

  if (RootLevel >= BCACHE_LIMIT_TREE_LEVELS) {
    return BcachePastLimit;
  }

  if (!IsMetadataKey (Map, RootKey) || (Root.Upper != MAX_UINT64)) {
    return BcacheBadTree;
  }

  ZeroMem (&Walk, sizeof (Walk));
  Walk.Map = Map;
  Walk.NodesFound = 1;
  Map->Figures.TreeLevels = RootLevel + 1;
  (VOID) ApplyPointer (Map, Root.Pointer);
  Status = VisitNode (&Walk, &Root);
  while (Walk.Depth > 0) {
    Branch = &Walk.Path[Walk.Depth - 1];
    if ((Status == BcacheOk) && (Branch->Next < Branch->Count)) {
      Status = VisitNode (&Walk, &Branch->Children[Branch->Next++]);
    } else {
      MapFree (Map, Branch->Children);
      Walk.Depth--;
    }
  }

  return Status;
}
