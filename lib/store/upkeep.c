#include "store/upkeep.h"

#include "util/text.h"

void upkeep_fault(const struct upkeep *upkeep, const char *text)
{
	if (upkeep->fault)
		upkeep->fault(upkeep->context, text);
}

void upkeep_progress(const struct upkeep *upkeep, uint64_t bytes)
{
	if (upkeep->progress && bytes)
		upkeep->progress(upkeep->context, bytes);
}

int upkeep_remove(const struct upkeep *upkeep, const struct dir *dir, const char *name, int flags, struct error *err)
{
	if (!upkeep->dry_run && unlinkat(dir->fd, name, flags) < 0) {
		if (errno == ENOENT || errno == ESTALE || errno == ENOTEMPTY || errno == EEXIST)
			return 0;
		return error_at(err, errno, "cannot remove", dir, name);
	}
	if (upkeep->removed) {
		char path[PATH_MAX];

		text_format(path, sizeof path, "%s/%s", dir->path, name);
		upkeep->removed(upkeep->context, path);
	}
	return 1;
}
