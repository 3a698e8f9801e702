#include "store/upkeep.h"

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
	return 1;
}
