/* Checks the store's path, permissions and size, and what else a step warms from. */
#include <sys/statvfs.h>

#include "cli/doctor/checks.h"
#include "cli/show.h"
#include "cli/store_reason.h"
#include "store/last_size.h"
#include "store/room.h"
#include "transfer/sources.h"
#include "util/text.h"

enum {
	NEARLY_FULL_PERCENT = 90,
	LITTLE_SPACE = 64 << 20
};

/* The first part of a store that has each flaw. */
struct inspection {
	const struct store *store;
	char open_to_all[PATH_MAX], unreadable[PATH_MAX], unwritable[PATH_MAX], unshared[PATH_MAX];
	struct party excluded; /* from `unshared`, in a store that is shared by an ACL */
	const char *name;      /* that the user saves to; NULL for a seed */
	uint64_t bytes, kept_bytes;
};

static void note_first(char first[PATH_MAX], bool flawed, const struct dir *dir, const char *name)
{
	if (flawed && !*first)
		text_format(first, PATH_MAX, "%s%s%s", dir->path, name ? "/" : "", name ? name : "");
}

static void inspect_part(struct inspection *inspection, const struct dir *dir, const char *name,
			 const struct stat *status)
{
	const mode_t needed = name ? S_IRGRP : S_IRWXG;
	const struct store *store = inspection->store;

	note_first(inspection->open_to_all, status->st_mode & S_IWOTH, dir, name);
	note_first(inspection->unshared,
		   store->sharing == SHARING_GROUP &&
			   (status->st_gid != store->rights.group || (status->st_mode & needed) != needed),
		   dir, name);
	if (name)
		note_first(inspection->unreadable, faccessat(dir->fd, name, R_OK, 0) < 0 && errno == EACCES, dir, name);
	else
		note_first(inspection->unwritable, faccessat(dir->fd, ".", W_OK, 0) < 0, dir, NULL);
}

static int inspect_acl(struct inspection *inspection, const struct dir *dir, const struct stat *status,
		       struct error *err)
{
	struct rights rights;

	if (inspection->store->sharing != SHARING_ACL || *inspection->unshared)
		return 0;
	if (rights_read(&rights, dir->fd, dir->path, status, err) < 0)
		return -1;

	const struct party *excluded = rights_find_excluded(&rights, &inspection->store->rights);
	if (excluded)
		inspection->excluded = *excluded;
	note_first(inspection->unshared, excluded, dir, NULL);
	return 0;
}

static int inspect_directory(void *context, const struct dir *dir, const struct names *names, const struct shelf *shelf,
			     struct error *err)
{
	struct inspection *inspection = context;
	struct stat status;

	(void)names, (void)shelf;
	if (fstat(dir->fd, &status) < 0)
		return error_at(err, errno, "cannot read", dir, NULL);
	inspect_part(inspection, dir, NULL, &status);
	return inspect_acl(inspection, dir, &status, err);
}

static void inspect_segment(void *context, const struct dir *dir, const char *name, const struct stat *status,
			    const struct shelf *shelf)
{
	struct inspection *inspection = context;

	inspect_part(inspection, dir, name, status);
	inspection->bytes += (uint64_t)status->st_size;
	if (inspection->name && !shelf_is_evictable(shelf, inspection->name))
		inspection->kept_bytes += (uint64_t)status->st_size;
}

/* Returns whether it can be read. */
static bool inspect(struct findings *findings, const char *check, struct inspection *inspection)
{
	const struct layout_visitor visitor = {
		.directory = inspect_directory, .segment = inspect_segment, .list_shelves = true, .context = inspection
	};
	const char *ask = "its owner must give you access, as with chmod -R g+rX";
	struct error err;

	if (layout_walk(inspection->store, NULL, &visitor, &err) < 0)
		findings_add_error(findings, LEVEL_FAULT, check, err.text,
				   err.code == EACCES ? ask : "tell the administrators of that file system");
	else if (*inspection->open_to_all && store_check_mode(inspection->open_to_all, S_IWOTH, &err) < 0)
		findings_add_error(findings, LEVEL_FAULT, check, err.text, "");
	else if (*inspection->unreadable)
		findings_remedy(
			findings_add(findings, LEVEL_FAULT, check, "you cannot read %s", inspection->unreadable), "%s",
			ask);
	else
		return true;
	return false;
}

static void check_room(struct findings *findings, const char *existing, const struct inspection *inspection,
		       uint64_t cap)
{
	struct statvfs space;

	if (inspection->kept_bytes / NEARLY_FULL_PERCENT >= cap / 100)
		findings_remedy(
			findings_add(findings, inspection->kept_bytes >= cap ? LEVEL_FAULT : LEVEL_WARNING, "store",
				     "other names and records take %s of max_store (%s), and are not evicted for "
				     "your kernels",
				     text_size(inspection->kept_bytes).text, text_size(cap).text),
			"raise max_store, or remove builds with miopen-cache gc --older-than 90d or --build ID");
	if (statvfs(existing, &space) == 0 && space.f_blocks && space.f_bavail * space.f_frsize < LITTLE_SPACE)
		findings_remedy(findings_add(findings, space.f_bavail ? LEVEL_WARNING : LEVEL_FAULT, "store",
					     "its file system has only %s free",
					     text_size(space.f_bavail * space.f_frsize).text),
				"make room there, or choose another store");
}

static void check_missing_store(struct findings *findings, const struct store *store, const struct store_reason *reason)
{
	char parent[PATH_MAX];

	text_copy(parent, sizeof parent, store->root.path);
	do
		parent[basename(parent) - parent - (basename(parent) > parent + 1)] = '\0';
	while (access(parent, F_OK) < 0 && strlen(parent) > 1);
	if (access(parent, W_OK) < 0)
		findings_remedy(findings_add(findings, LEVEL_FAULT, "store", "cannot create %s (%s): %s",
					     store->root.path, reason->text, strerror(errno)),
				"choose a store in a directory that you can write, with the key store");
	else
		findings_add(findings, LEVEL_OK, "store", "%s (%s) will be made by the first job that saves",
			     store->root.path, reason->text);
}

void check_store(struct findings *findings, const struct invocation *invocation)
{
	cleanup_store struct store store = STORE_CLOSED;
	struct inspection inspection = { .store = &store, .name = invocation->settings.name };
	struct store_reason reason;
	struct error err;

	if (store_locate(&store, invocation->settings.store, &invocation->context, &err) < 0) {
		findings_add_error(findings, LEVEL_FAULT, "store", err.text,
				   "tell the administrators of that file system, or choose another store");
		return;
	}
	store_reason_explain(&reason, invocation, &store);
	if (store.root.fd < 0) {
		check_missing_store(findings, &store, &reason);
		return;
	}
	if (!inspect(findings, "store", &inspection))
		return;

	const uint64_t cap = room_cap(&store, room_terms_of(&invocation->settings), NULL);
	findings_add(findings, LEVEL_OK, "store", "%s (%s) holds %s of %s", store.root.path, reason.text,
		     text_size(inspection.bytes).text, text_size(cap).text);
	if (*inspection.unshared && store.sharing == SHARING_ACL)
		findings_remedy(findings_add(findings, LEVEL_WARNING, "store", "%s is not open to %s",
					     inspection.unshared, rights_name(&inspection.excluded).text),
				"its owner, or root, must run miopen-cache gc --fix-rights");
	else if (*inspection.unshared)
		findings_remedy(findings_add(findings, LEVEL_WARNING, "store", "%s is not open to all of group %s",
					     inspection.unshared, reason.group),
				"its owner, or root, must run miopen-cache gc --fix-rights");
	if (*inspection.unwritable)
		findings_remedy(findings_add(findings, LEVEL_WARNING, "store",
					     "you cannot write %s, so persist cannot save there",
					     inspection.unwritable),
				"use readonly, or name a store of your own and this one as its seed");
	check_room(findings, store.root.path, &inspection, cap);
}

static void check_seed(struct findings *findings, const char *template, const struct template_context *context)
{
	const char *remedy = "correct the key seed";
	cleanup_store struct store seed = STORE_CLOSED;
	struct inspection inspection = { .store = &seed };
	struct error err;

	if (store_locate(&seed, template, context, &err) < 0)
		findings_add_error(findings, LEVEL_FAULT, "seed", err.text, remedy);
	else if (seed.root.fd < 0)
		findings_remedy(findings_add(findings, LEVEL_FAULT, "seed", "%s does not exist", seed.root.path), "%s",
				remedy);
	else if (sources_is_no_store(&seed))
		findings_remedy(findings_add(findings, LEVEL_FAULT, "seed", "%s is no store", seed.root.path),
				"if it holds MIOpen's own files, take them in with miopen-cache import");
	else if (inspect(findings, "seed", &inspection))
		findings_add(findings, LEVEL_OK, "seed", "%s holds %s", seed.root.path,
			     text_size(inspection.bytes).text);
}

void check_sources(struct findings *findings, const struct invocation *invocation)
{
	const struct settings *settings = &invocation->settings;
	cleanup_dir struct dir system = DIR_CLOSED;
	char path[PATH_MAX];
	struct build build;
	struct error err;

	for (const char *list = settings->seed; template_next(&list, path);)
		check_seed(findings, path, &invocation->context);
	if (*settings->library && (template_expand(settings->library, &invocation->context, path, &err) < 0 ||
				   library_identify(path, true, &build, &err) < 0))
		findings_add_error(findings, LEVEL_FAULT, "library", err.text,
				   "give the key library the path of a libMIOpen.so");
	else if (*settings->library)
		findings_add(findings, LEVEL_OK, "library", "%s is %s", path, show_build(&build, BUILD_ID_SIZE).text);
	if (*settings->sysdb && (template_expand(settings->sysdb, &invocation->context, path, &err) < 0 ||
				 dir_open(&system, path, &err) < 0))
		findings_add_error(findings, LEVEL_FAULT, "sysdb", err.text,
				   "give the key sysdb a directory that miopen-cache export --sysdb made");
}
