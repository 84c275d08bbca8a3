/** @file
  Reads a btree node and verifies its key sets.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

BCACHE_STATUS
ReadNode (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer, IN UINT32 Size, OUT NODE_READER *Node)
{
  if ((Size & (Map->Cache->BlockSize - 1)) != 0) {
    return BcacheBadNode;
  }

  RETURN_IF_FAILED (MapGrow (Map, Size, 1, (VOID *)&Map->NodeBuffer, &Map->NodeBufferCapacity));
  Node->Bytes = Map->NodeBuffer;
  Node->Size = Size;
  Node->Next = 0;
  Node->Pointer = Pointer;
  return ReadMetadata (Map, CacheOffsetOf (Pointer), Size, Map->NodeBuffer);
}

STATIC CONST BCACHE_KEY_SET *
SetAt (IN CONST NODE_READER *Node, IN UINT32 Offset)
{
  return (CONST BCACHE_KEY_SET *)(Node->Bytes + Offset);
}

BCACHE_STATUS
NextKeySet (IN CONST BCACHE_MAP *Map, IN OUT NODE_READER *Node, OUT CONST BCACHE_KEY_SET **Set)
{
  UINT64 Identity = SetAt (Node, 0)->NodeIdentity;
  CONST BCACHE_KEY_SET *Found;
  UINT64 Size;
  UINT32 Offset;

  *Set = NULL;
  if (Node->Next == Node->Size) {
    return BcacheOk;
  }

  Found = SetAt (Node, Node->Next);
  if (Found->NodeIdentity != Identity) {
    // A set of this node further on means that this one was lost.
    for (Offset = Node->Next; Offset < Node->Size; Offset += Map->Cache->BlockSize) {
      if (SetAt (Node, Offset)->NodeIdentity == Identity) {
        return BcacheBadNode;
      }
    }

    return BcacheOk;
  }

  Size = sizeof (*Found) + ((UINT64)Found->KeyWords * sizeof (UINT64));
  if (
    (Identity == 0) || (Found->Magic != (Map->Salt ^ BCACHE_SET_MAGIC)) ||
    (Found->Version > BCACHE_SET_VERSION_SEEDED) || (Size > Node->Size - Node->Next) ||
    !ChecksumHolds ((Found->Version == BCACHE_SET_VERSION_SEEDED) ? Node->Pointer : MAX_UINT64, Found, (UINTN)Size)) {
    return BcacheBadNode;
  }

  Node->Next += ALIGN_VALUE ((UINT32)Size, Map->Cache->BlockSize);
  *Set = Found;
  return BcacheOk;
}
