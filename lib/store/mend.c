#include "store/mend.h"

#include "store/layout.h"
#include "store/temporary.h"

struct mending {
	const struct store *store;
	const struct maintenance *maintenance;
	struct mend_result *result;
};

static int mend_part(const struct mending *mending, int fd, const struct dir *where, struct error *err)
{
	const struct store *store = mending->store;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_at(err, errno, "cannot read", where, NULL);
	/* A file with a second name may be anybody's, anywhere. */
	if (status.st_uid != geteuid() && (geteuid() || (S_ISREG(status.st_mode) && status.st_nlink > 1))) {
		mending->result->foreign++;
		return 0;
	}
	mending->result->set++;
	if (mending->maintenance->dry_run)
		return 0;
	if (store->sharing == SHARING_PRIVATE && !geteuid() && fchown(fd, store->owner, (gid_t)-1) < 0)
		return error_at(err, errno, "cannot set an owner in", where, NULL);
	return store_give_rights(store, fd, where, err);
}

static int mend_tree(const struct mending *mending, const struct dir *parent, const char *name, size_t depth,
		     struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;

	if (dir_open_at(&dir, parent, name, err) < 0) {
		if (err->code != ENOTDIR && err->code != ELOOP)
			return err->code == ENOENT ? 0 : -1;
		cleanup_close int fd = fs_open_regular(parent->fd, name, O_RDONLY);
		if (fd >= 0)
			return mend_part(mending, fd, parent, err);
		return errno == EACCES ? error_at(err, EACCES, "cannot open", parent, name) : 0;
	}
	if (mend_part(mending, dir.fd, &dir, err) < 0 || (depth <= SHELF_DEPTH && dir_list(&dir, &names, err) < 0))
		return -1;
	array_for_each(below, &names)
		if (temporary_kind_of(*below) == TEMPORARY_NONE && mend_tree(mending, &dir, *below, depth + 1, err) < 0)
			maintenance_fault(mending->maintenance, err->text);
	return 0;
}

int mend_rights(struct store *store, const struct maintenance *maintenance, struct mend_result *result,
		struct error *err)
{
	const struct mending mending = { .store = store, .maintenance = maintenance, .result = result };
	const bool may_change = !geteuid() || store->owner == geteuid();

	*result = (struct mend_result){ 0 };
	if (store->root.fd < 0)
		return 0;
	if (store->too_open && !may_change)
		return error_set(err, EPERM, "cannot close %s: only its owner (%s) or root can", store->root.path,
				 rights_name(&(struct party){ .id = store->owner }).text);
	/* Whoever could write it may own parts of it, and must not reach them again. */
	if (store->too_open)
		store->world_readable = false;
	if (!store->shared_by_hand && mend_part(&mending, store->root.fd, &store->root, err) < 0)
		return -1;
	return mend_tree(&mending, &store->root, STORE_FORMAT, 1, err);
}
