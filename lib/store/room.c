#include "store/room.h"

#include "util/text.h"

int room_admit(const struct room_request *request, struct error *err)
{
	uint64_t bytes, segments;

	/* A full store must still let a bad entry be forgotten. */
	if (request->only_tombstones || request->max_store == UINT64_MAX)
		return 0;
	if (layout_measure(request->store, &bytes, &segments, err) < 0)
		return -1;
	if (bytes <= request->max_store && request->size <= request->max_store - bytes)
		return 0;
	return error_refuse(err, EFBIG,
			    "%s is full: it holds %s, and %s more would pass max_store (%s); remove old builds with "
			    "miopen-cache gc",
			    request->store->root.path, text_size(bytes).text, text_size(request->size).text,
			    text_size(request->max_store).text);
}
