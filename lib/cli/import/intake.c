#include "cli/import/intake.h"

#include "cli/import/insert.h"
#include "cli/naming.h"
#include "miopen/kinds.h"
#include "store/scan.h"

enum {
	REMEMBERED_KERNELS = 1 << 16
};

/* One cache file's worth. */
struct load {
	struct scope *scope;
	enum file_kind kind;
	const char *path; /* that is being read */
	struct spool *spool;
	struct entry model;		 /* of the entries that a file's records become */
	const char *systemless_switches; /* see insert.h */
	/* Every rank's directory has much the same kernels, and checking one means decompressing it. */
	struct digest *taken;
	struct buffer other_key;
};

static void free_load(struct load *load)
{
	spool_free(&load->spool);
	free(load->taken);
	buffer_free(&load->other_key);
}

static int open_load(struct load *load, const struct build *build, const char *file, struct error *err)
{
	load->kind = files_kind(file);
	if (kind_traits(load->kind)->holds_kernels && !(load->taken = calloc(REMEMBERED_KERNELS, sizeof *load->taken)))
		return error_errno(err, ENOMEM, "cannot import %s", file);
	return (load->spool = spool_open(&load->scope->scratch, build, file, err)) ? 0 : -1;
}

static int take_entry(void *context, const struct entry *entry, struct error *err)
{
	struct load *load = context;
	const struct digest digest = entry_digest(entry->record.key, entry->record.value);
	struct digest *slot = load->taken ? &load->taken[get_le32(digest.bytes) % REMEMBERED_KERNELS] : NULL;

	if (entry->tombstone || (slot && !memcmp(slot, &digest, sizeof digest)))
		return 0;
	if (record_check(load->kind, &entry->record, err) < 0) {
		if (err->code != EBADMSG)
			return -1;
		error_wrap(err, "%s: dropped the %s \"%.120s\"", load->path, kind_traits(load->kind)->noun,
			   show_key(load->kind, entry->record.key));
		scope_fault(load->scope, err->text);
		return 0;
	}
	if (slot)
		*slot = digest;
	return spool_add(load->spool, entry, err);
}

static int take_record(void *context, const struct record *record, struct error *err)
{
	struct load *load = context;

	progress_add(&load->scope->progress, record->key.size + record->value.size);
	load->model.record =
		(struct record){ record_stored_key(load->kind, record->key, &load->other_key), record->value };
	return take_entry(load, &load->model, err);
}

static void name_damage(void *load, const char *text)
{
	scope_fault(((struct load *)load)->scope, text);
}

static int read_file(struct load *load, const struct found_file *file, struct error *err)
{
	struct progress *progress = &load->scope->progress;
	const uint64_t done = progress->done + file->size;

	load->path = file->path;
	/* Among the sources, the latest file's tuning wins; of find records, the fastest. */
	load->model.generation =
		!kind_traits(load->kind)->best_time && file->modified > 0 ? (uint64_t)file->modified : 1;

	const int result = scope_visit_file(
		load->scope, file->path, load->kind,
		&(struct reader_visitor){ .record = take_record, .damage = name_damage, .context = load }, err);
	progress->done = done;
	return result;
}

static int insert(struct intake *intake, struct load *load, const struct shelf *shelf, bool counts, struct error *err)
{
	const struct insert_request request = { .shelf = shelf,
						.spool = load->spool,
						.replace = intake->replace,
						.systemless_switches = load->systemless_switches };
	struct insert_result result;

	if (insert_entries(intake->scope, &request, &result, err) < 0)
		return -1;
	if (counts) {
		counts_add(&intake->imported, load->kind, result.added);
		intake->replaced += result.replaced;
		intake->present += result.present;
		intake->differing += result.differing;
		intake->forgotten += result.forgotten;
	}
	return 0;
}

/* Kernels that go to both directories count once. */
static int insert_files(struct intake *intake, struct load *load, const char *file, unsigned dirs, struct error *err)
{
	const struct build *build = &intake->scope->build;
	struct shelf shelf = scope_shelf(intake->scope, file);
	char gpu[FILE_GPU_SIZE];

	if (dirs & KERNELS_PLAIN && insert(intake, load, &shelf, true, err) < 0)
		return -1;
	if (!(dirs & KERNELS_VERSIONED))
		return 0;
	files_gpu(file, gpu);
	naming_kernel_file(gpu, build->version, shelf.file);
	return insert(intake, load, &shelf, dirs == KERNELS_VERSIONED, err);
}

static int load_files(struct intake *intake, const struct destination *first, const struct destination *end,
		      unsigned dirs, struct error *err)
{
	struct scope *scope = intake->scope;
	cleanup(free_load) struct load load = { .scope = scope, .model.origin = scope_origin(scope) };
	const struct build build = scope_build_of(scope, first->file);
	struct context systemless;

	if (open_load(&load, &build, first->file, err) < 0 ||
	    scope_read_context(&systemless, (struct circumstances){ .has_system_find_db = false }, err) < 0)
		return -1;
	if (kind_traits(load.kind)->has_switches && strcmp(systemless.switches, scope->context.switches) > 0)
		load.systemless_switches = systemless.switches;
	load.model.switches = bytes_of(context_switches_for(&scope->context, load.kind));
	for (const struct destination *destination = first; destination < end; destination++) {
		if (read_file(&load, destination->source, err) == 0)
			intake->files++;
		else if (err->code == ENOSPC || err->code == EDQUOT || err->code == ENOMEM)
			return -1;
		else
			scope_fault(scope, err->text);
	}
	return insert_files(intake, &load, first->file, kind_traits(load.kind)->holds_kernels ? dirs : KERNELS_PLAIN,
			    err);
}

void intake_files(struct intake *intake, const struct destinations *destinations)
{
	struct error err;

	for (size_t first = 0, end = 0; first < destinations->list.count; first = end) {
		const struct destination *items = destinations->list.items;

		while (end < destinations->list.count && !strcmp(items[end].file, items[first].file))
			end++;
		if (load_files(intake, items + first, items + end, destinations->kernel_dirs, &err) < 0)
			scope_fault(intake->scope, err.text);
	}
}

struct shelf_load {
	struct load load;
	const struct shelf *shelf;
};

static int begin_shelf(void *context, const struct scan_summary *summary, struct error *err)
{
	struct shelf_load *copy = context;

	return copy->load.spool ? 0 : open_load(&copy->load, &summary->build, copy->shelf->file, err);
}

static enum visit take_from_shelf(void *copy, const struct entry *entry, struct error *err)
{
	return take_entry(&((struct shelf_load *)copy)->load, entry, err) < 0 ? VISIT_FAILED : VISIT_MORE;
}

void intake_shelves(struct intake *intake, const struct store *source, const struct shelves *shelves)
{
	struct scope *scope = intake->scope;

	array_for_each(shelf, shelves) {
		struct shelf_load copy = { .load = { .scope = scope, .path = source->root.path }, .shelf = shelf };
		const struct scan_visitor visitor = { .begin = begin_shelf,
						      .entry = take_from_shelf,
						      .context = &copy };
		struct scan_summary summary;
		struct error err;

		if (scan_shelf(source, shelf, &visitor, &scope->maintenance, &summary, &err) < 0 ||
		    insert(intake, &copy.load, shelf, !scope_twin(shelves, shelf), &err) < 0)
			scope_fault(scope, err.text);
		else
			intake->files++;
		free_load(&copy.load);
	}
}
