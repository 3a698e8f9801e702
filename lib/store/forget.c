#include "store/forget.h"

#include "store/builder.h"
#include "store/publish.h"
#include "store/scan.h"
#include "util/clock.h"

struct forgetting {
	const struct forget_request *request;
	const struct dir *scratch;
	int fd;
	struct builder tombstones;
};

static void free_forgetting(struct forgetting *forgetting)
{
	close_fd(&forgetting->fd);
	builder_free(&forgetting->tombstones);
}

static int begin(void *context, const struct scan_summary *summary, struct error *err)
{
	struct forgetting *forgetting = context;

	free_forgetting(forgetting);
	forgetting->fd = fs_open_scratch(forgetting->scratch, err);
	if (forgetting->fd < 0)
		return -1;
	return builder_open(&forgetting->tombstones, forgetting->fd, forgetting->scratch->path, &summary->build,
			    forgetting->request->shelf->file, err);
}

static enum visit consider(void *context, const struct entry *entry, struct error *err)
{
	struct forgetting *forgetting = context;
	const struct forget_request *request = forgetting->request;
	const struct entry tombstone = { .record.key = entry->record.key,
					 .switches = entry->switches,
					 .generation = entry->generation + (entry->generation < UINT64_MAX),
					 .tombstone = true,
					 .origin = request->origin };

	if (entry->tombstone || !request->matches(request->context, entry))
		return VISIT_MORE;
	return builder_add(&forgetting->tombstones, &tombstone, err) < 0 ? VISIT_FAILED : VISIT_MORE;
}

int forget_entries(const struct forget_request *request, const struct maintenance *maintenance, uint64_t *forgotten,
		   struct error *err)
{
	cleanup(free_forgetting) struct forgetting forgetting = { .request = request,
								  .scratch = maintenance->scratch,
								  .fd = -1 };
	const struct scan_visitor visitor = { .begin = begin, .entry = consider, .context = &forgetting };
	const struct publish_request publication = { .store = request->store,
						     .name = request->shelf->name,
						     .sources = &forgetting.fd,
						     .source_count = 1,
						     .room.max_store = UINT64_MAX,
						     .scratch = maintenance->scratch,
						     .deadline = CLOCK_NEVER };
	struct publish_result result;
	struct scan_summary summary;

	*forgotten = 0;
	if (scan_shelf(request->store, request->shelf, &visitor, maintenance, &summary, err) < 0)
		return -1;
	if (forgetting.tombstones.header.entries && !maintenance->dry_run &&
	    (builder_finish(&forgetting.tombstones, NULL, err) < 0 || publish(&publication, &result, err) < 0))
		return -1;
	*forgotten = forgetting.tombstones.header.entries;
	return 0;
}
