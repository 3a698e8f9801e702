#include "store/maintenance.h"

void maintenance_fault(const struct maintenance *maintenance, const char *text)
{
	if (maintenance->fault)
		maintenance->fault(maintenance->context, text);
}

void maintenance_progress(const struct maintenance *maintenance, uint64_t bytes)
{
	if (maintenance->progress && bytes)
		maintenance->progress(maintenance->context, bytes);
}

enum removal_outcome maintenance_remove(const struct maintenance *maintenance, const struct dir *dir, const char *name,
					int flags, struct error *err)
{
	if (!maintenance->dry_run && unlinkat(dir->fd, name, flags) < 0) {
		if (errno == ENOENT || errno == ESTALE || errno == ENOTEMPTY || errno == EEXIST)
			return REMOVAL_SKIPPED;
		return error_at(err, errno, "cannot remove", dir, name);
	}
	return REMOVAL_DONE;
}
