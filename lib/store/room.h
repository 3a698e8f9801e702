/* store/room.h: keeps a store within `max_store`. */
#pragma once
#include "store/layout.h"
#include "store/segment.h"

/* A segment that is to be added. */
struct room_request {
	struct store *store;
	const struct shelf *shelf;
	const struct segment_name *segment;
	uint64_t size;
	bool only_tombstones;
	uint64_t max_store; /* UINT64_MAX for no cap */
	const struct dir *scratch;
};

/* Fails with EFBIG if the store has no room for the segment, and with no other cause. */
int room_admit(const struct room_request *request, struct error *err);
