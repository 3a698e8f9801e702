#include "store/locate.h"

#include "store/account.h"
#include "store/retry.h"
#include "store/temporary.h"
#include "util/text.h"

int store_check_mode(const char *path, mode_t mode, struct error *err)
{
	if (!(mode & S_IWOTH))
		return 0;
	return error_set(
		err, EPERM,
		"refusing %s: it is world-writable, so anyone could put code into your jobs; if you trust what "
		"it holds, run chmod -R o-w on the store",
		path);
}

static void parent_of(const char *path, char parent[PATH_MAX])
{
	const char *slash = strrchr(path, '/');

	text_format(parent, PATH_MAX, "%.*s", slash > path ? (int)(slash - path) : 1, path);
}

static int check_owner(const struct store *store, const struct stat *status, const struct stat *parent,
		       struct error *err)
{
	if (!(parent->st_mode & S_IWOTH) || !status->st_uid || status->st_uid == geteuid())
		return 0;
	return error_set(err, EPERM,
			 "refusing %s: it belongs to another user (uid %u) and lies in a world-writable directory; "
			 "choose another store",
			 store->root.path, (unsigned)status->st_uid);
}

/* By where it really is: people link to their project's directory from their home. */
static bool lies_in_home(const struct store *store, const char *existing)
{
	char real[PATH_MAX], home[PATH_MAX];

	if (!*store->home || !realpath(existing, real) || !realpath(store->home, home))
		return store->in_home;
	return text_is_below(real, home);
}

static bool is_shared_directory(const struct stat *status)
{
	return (status->st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP;
}

static void share_as(struct store *store, const struct rights *rights)
{
	store->rights = *rights;
	if (rights->acl == ACL_KIND_POSIX && rights_need_acl(rights))
		store->sharing = SHARING_ACL;
	else if (rights_group_writes(rights) && (rights->acl != ACL_KIND_NFS4 || store->shared_by_hand))
		store->sharing = SHARING_GROUP;
}

static int share_as_parent(struct store *store, const struct stat *parent, const char *parent_path,
			   const char *existing, struct error *err)
{
	struct rights rights;

	if (!is_shared_directory(parent) || lies_in_home(store, existing))
		return 0;
	if (rights_read(&rights, -1, parent_path, parent, err) < 0)
		return -1;
	share_as(store, &rights);
	return 0;
}

/* The store's own directory or its parent, and who can write it. */
struct level {
	const struct stat *status;
	const char *path;
	struct rights rights;
};

/* A store that is group-writable and setgid was made so on purpose, unless it is just what going by the mode of a
 * parent with an ACL would give. */
static bool is_shared_by_hand(const struct level *own, const struct level *parent)
{
	if (!(own->status->st_mode & S_ISGID))
		return false;
	if (!is_shared_directory(parent->status) || own->status->st_gid != parent->status->st_gid)
		return true;
	if (parent->rights.acl == ACL_KIND_NFS4)
		return rights_group_writes(&parent->rights);
	return parent->rights.acl == ACL_KIND_NONE &&
	       (own->rights.acl != ACL_KIND_POSIX || !rights_are_inherited_in(parent->path));
}

static int refuse_intruder(struct store *store, const struct party *intruder, struct error *err)
{
	store->too_open = true;
	return error_set(
		err, EPERM,
		"refusing %s: %s can write it but not its parent, and so could put code into your jobs; if you "
		"trust what it holds, its owner (%s) can close it with miopen-cache gc --fix-rights",
		store->root.path, rights_name(intruder).text, rights_name(&(struct party){ .id = store->owner }).text);
}

/* A store that is not `in_use` yet will get the rights that are decided here. */
static int share_existing(struct store *store, struct level *own, struct level *parent, bool in_use, struct error *err)
{
	if (!(own->status->st_mode & S_IWGRP)) {
		if (share_as_parent(store, parent->status, parent->path, own->path, err) < 0)
			return -1;
		/* Its file system could not give it the ACL, or its owner has closed it. */
		if (store->sharing == SHARING_ACL && in_use)
			store->sharing = SHARING_PRIVATE;
		return 0;
	}
	if (lies_in_home(store, own->path))
		return 0;
	if (rights_read(&own->rights, store->root.fd, own->path, own->status, err) < 0 ||
	    rights_read(&parent->rights, -1, parent->path, parent->status, err) < 0)
		return -1;
	store->shared_by_hand = is_shared_by_hand(own, parent);
	if (store->shared_by_hand || is_shared_directory(parent->status))
		share_as(store, store->shared_by_hand ? &own->rights : &parent->rights);
	if (store->shared_by_hand || !in_use || parent->status->st_mode & S_IWOTH ||
	    (own->rights.acl != ACL_KIND_POSIX && !(own->status->st_mode & S_ISGID)))
		return 0;

	const struct party *intruder = rights_find_intruder(&own->rights, &parent->rights);
	return intruder ? refuse_intruder(store, intruder, err) : 0;
}

static int check_format(struct store *store, bool *in_use, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };

	if (dir_list(&store->root, &names, err) < 0)
		return -1;
	array_for_each(name, &names) {
		struct stat status;
		uint64_t version;

		if (**name != 'v' || !text_to_number(*name + 1, &version) || !version)
			continue;
		if (fstatat(store->root.fd, *name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
			if (errno == ENOENT)
				continue;
			return error_at(err, errno, "cannot reach", &store->root, *name);
		}
		if (!S_ISDIR(status.st_mode))
			continue;
		if (version > 1)
			return error_refuse(err, EPROTO,
					    "%s is a store of a newer format (%s), and was left untouched; upgrade "
					    "miopen-cache or choose another store",
					    store->root.path, *name);
		if (strcmp(*name, STORE_FORMAT) != 0)
			continue;
		*in_use = true;
		store->world_readable = (status.st_mode & (S_IROTH | S_IXOTH)) == (S_IROTH | S_IXOTH);
	}
	return 0;
}

static int open_existing(struct store *store, const struct stat *named, struct stat *parent, struct error *err)
{
	const char *path = store->root.path;
	char parent_path[PATH_MAX];
	bool in_use = false;
	struct stat own;

	if (check_owner(store, named, parent, err) < 0)
		return -1;
	/* What was judged to be no link must not have become one. */
	store->root.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (S_ISLNK(named->st_mode) ? 0 : O_NOFOLLOW));
	if (store->root.fd < 0 && errno == EACCES)
		return error_set(err, EACCES, "cannot open %s: %s; ask its owner (uid %u) or choose another store",
				 path, strerror(EACCES), (unsigned)named->st_uid);
	if (store->root.fd < 0 || fstat(store->root.fd, &own) < 0 ||
	    (S_ISLNK(named->st_mode) && fstatat(store->root.fd, "..", parent, 0) < 0))
		return error_errno(err, errno, "cannot open %s", path);
	if (store_check_mode(path, own.st_mode, err) < 0 || check_owner(store, &own, parent, err) < 0)
		return -1;
	store->owner = own.st_uid;
	if (check_format(store, &in_use, err) < 0)
		return -1;
	if (S_ISLNK(named->st_mode))
		text_format(parent_path, sizeof parent_path, "%s/..", path);
	else
		parent_of(path, parent_path);
	return share_existing(store, &(struct level){ .status = &own, .path = path },
			      &(struct level){ .status = parent, .path = parent_path }, in_use, err);
}

/* Sets `*entered` once the parent has proved usable, from when on no other template may be tried. */
static int attach_once(struct store *store, bool *entered, struct error *err)
{
	char parent_path[PATH_MAX];
	struct stat named, parent;

	dir_close(&store->root);
	store->sharing = SHARING_PRIVATE;
	store->shared_by_hand = store->too_open = store->world_readable = *entered = false;
	store->owner = geteuid();
	parent_of(store->root.path, parent_path);

	const bool exists = lstat(store->root.path, &named) == 0;
	if (!exists && errno != ENOENT)
		return error_errno(err, errno, "cannot reach %s", store->root.path);
	if (stat(parent_path, &parent) < 0) {
		if (errno != ENOENT || !store->in_home)
			return error_errno(err, errno, "cannot enter %s", parent_path);
		return stat(store->home, &parent) < 0 ? error_errno(err, errno, "cannot enter %s", store->home) : 0;
	}
	*entered = true;
	if (!exists)
		return share_as_parent(store, &parent, parent_path, parent_path, err);
	if (open_existing(store, &named, &parent, err) < 0) {
		dir_close(&store->root);
		return -1;
	}
	return 0;
}

static int attach(struct store *store, bool *entered, struct error *err)
{
	unsigned attempts = 0;

	/* Where renames replace, the first writers' directories replace each other for a moment. */
	while (attach_once(store, entered, err) < 0)
		if ((err->code != ESTALE && (err->code != ENOENT || !*entered)) || !retry_again(&attempts, 0))
			return -1;
	return 0;
}

int store_locate(struct store *store, const char *templates, const struct template_context *context, struct error *err)
{
	char template[PATH_MAX];

	*store = STORE_CLOSED;
	/* Accounts of services have the root as their home, which does not make every store theirs. */
	if (strcmp(context->home, "/") != 0)
		text_copy(store->home, sizeof store->home, context->home);
	if (!template_next(&templates, template))
		return error_set(err, ENOENT, "no store is set; name one with store=DIRECTORY");
	do {
		bool entered = false;

		if (account_expand(template, context, store->root.path, err) == 0) {
			store->in_home = *store->home && text_is_below(store->root.path, store->home);
			if (attach(store, &entered, err) == 0)
				return 0;
		}
		if (entered || (err->code != ENOENT && err->code != EACCES))
			return -1;
	} while (template_next(&templates, template));
	text_append(err->text, sizeof err->text, "; choose a store in a directory that you can enter");
	return -1;
}

int store_locate_to_mend(struct store *store, const char *templates, const struct template_context *context,
			 struct error *err)
{
	if (store_locate(store, templates, context, err) == 0)
		return 0;
	if (!store->too_open)
		return -1;
	store->root.fd = open(store->root.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return store->root.fd < 0 ? error_at(err, errno, "cannot open", &store->root, NULL) : 0;
}

int store_reopen(struct store *store, struct error *err)
{
	bool entered;

	return attach(store, &entered, err);
}

static int sync_parent(const char *path, struct error *err)
{
	cleanup_dir struct dir parent = DIR_CLOSED;
	char parent_path[PATH_MAX];

	parent_of(path, parent_path);
	if (dir_open(&parent, parent_path, err) < 0)
		return err->code == EACCES ? 0 : -1;
	return store_sync_dir(&parent, err);
}

static int make_parents(const struct store *store, struct error *err)
{
	char path[PATH_MAX];

	text_copy(path, sizeof path, store->root.path);
	for (char *slash = path + strlen(store->home); *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path, 0700) < 0 && errno != EEXIST)
			return error_errno(err, errno, "cannot create %s", path);
		if (sync_parent(path, err) < 0)
			return -1;
		*slash = '/';
	}
	return 0;
}

static int make_root(struct store *store, struct error *err)
{
	cleanup_dir struct dir parent = DIR_CLOSED;

	/* Another process may have made it, or a parent, since it was located. */
	if ((store->in_home && make_parents(store, err) < 0) || store_reopen(store, err) < 0)
		return -1;
	if (store->root.fd >= 0)
		return 0;
	parent_of(store->root.path, parent.path);
	parent.fd = open(parent.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (parent.fd < 0)
		return error_at(err, errno, "cannot enter", &parent, NULL);
	if (store_add_dir(store, &parent, strrchr(store->root.path, '/') + 1, err) < 0 || store_reopen(store, err) < 0)
		return -1;
	return store->root.fd < 0 ? error_at(err, ENOENT, "cannot open", &store->root, NULL) : 0;
}

/* People make the directory first, with whatever group and umask they have. */
static int adopt_if_empty(struct store *store, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	struct stat status;

	if (store->owner != geteuid() || store->shared_by_hand)
		return 0;
	if (dir_list(&store->root, &names, err) < 0)
		return -1;
	array_for_each(name, &names)
		if (temporary_kind_of(*name) == TEMPORARY_NONE)
			return 0;
	if (store_give_rights(store, store->root.fd, &store->root, err) < 0)
		return -1;
	if (fstat(store->root.fd, &status) < 0)
		return error_at(err, errno, "cannot open", &store->root, NULL);
	/* The file system could not give it the ACL. */
	if (!(status.st_mode & S_IWGRP))
		store->sharing = SHARING_PRIVATE;
	return 0;
}

int store_make(struct store *store, struct error *err)
{
	if ((store->root.fd < 0 && make_root(store, err) < 0) || adopt_if_empty(store, err) < 0)
		return -1;
	return sync_parent(store->root.path, err);
}

void store_close(struct store *store)
{
	dir_close(&store->root);
}
