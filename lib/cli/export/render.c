#include "cli/export/render.h"

#include "cli/export/outdir.h"
#include "miopen/writer.h"
#include "store/view.h"
#include "util/clock.h"

/* As generations, which decide in a spool. */
enum rank {
	RANK_INHERITED = 1,
	RANK_SERVED
};

struct gathering {
	struct scope *scope;
	struct spool *spool;
};

static int add(struct gathering *gathering, const struct record *record, enum rank rank, struct error *err)
{
	progress_add(&gathering->scope->progress, record->key.size + record->value.size);
	return spool_add(gathering->spool, &(struct entry){ .record = *record, .generation = rank }, err);
}

static int add_served(void *gathering, const struct view_item *item, struct error *err)
{
	return item->served ? add(gathering, &item->served->record, RANK_SERVED, err) : 0;
}

static int add_inherited(void *gathering, const struct record *record, struct error *err)
{
	return add(gathering, record, RANK_INHERITED, err);
}

static void name_damage(void *gathering, const char *text)
{
	scope_fault(((struct gathering *)gathering)->scope, text);
}

static int gather(struct gathering *gathering, const struct rendering *rendering, const struct sources *seeds,
		  struct error *err)
{
	const struct scope *scope = gathering->scope;
	const struct view_visitor visitor = { .item = add_served, .damage = name_damage, .context = gathering };
	struct view_request request = { .store = &scope->store,
					.seeds = seeds->seeds,
					.seed_count = seeds->seed_count,
					.switches = scope->context.switches,
					.scratch = &scope->scratch,
					.deadline = CLOCK_NEVER };

	array_for_each(file, &rendering->files) {
		request.shelf = scope_shelf(scope, *file);
		if (view_read(&request, &visitor, err) < 0)
			return -1;
	}
	if (!*rendering->beneath)
		return 0;
	return scope_visit_file(
		scope, rendering->beneath, files_kind(request.shelf.file),
		&(struct reader_visitor){ .record = add_inherited, .damage = name_damage, .context = gathering }, err);
}

static int write_entries(struct rendering *rendering, struct scope *scope, struct cursor *cursor, int fd,
			 struct error *err)
{
	cleanup(writer_free) struct writer *writer = writer_open(fd, cursor->header.kind, &scope->scratch, err);
	enum lookup found;

	if (!writer)
		return -1;
	while ((found = scope_next_spooled(cursor, err)) == LOOKUP_FOUND) {
		const struct entry *entry = &cursor->head.entry;

		progress_add(&scope->progress, cursor->item.length);
		if (writer_add(writer, &entry->record, err) == 0) {
			++*(entry->generation == RANK_SERVED ? &rendering->served : &rendering->inherited);
			continue;
		}
		if (err->code != EBADMSG)
			return -1;
		error_wrap(err, "left an entry out of %s", rendering->name);
		scope_fault(scope, err->text);
	}
	return found == LOOKUP_FAILED ? -1 : writer_finish(writer, err);
}

int render_file(struct rendering *rendering, struct scope *scope, const struct sources *seeds, const char *top,
		struct error *err)
{
	cleanup(spool_free) struct spool *spool =
		spool_open(&scope->scratch, &scope->build, rendering->files.items[0], err);
	cleanup_outfile struct outfile out = OUTFILE_CLOSED;
	cleanup_cursor struct cursor *cursor = NULL;

	if (!spool || gather(&(struct gathering){ scope, spool }, rendering, seeds, err) < 0 ||
	    !(cursor = spool_read(spool, err)))
		return -1;
	/* An older export's file must not outlive entries that were all forgotten. */
	if (!cursor->header.entries && outdir_check_free(top, rendering->name, err) == 0)
		return 0;
	if (outdir_create(&out, top, rendering->name, err) == 0 &&
	    write_entries(rendering, scope, cursor, out.fd, err) == 0 && outdir_commit(&out, err) == 0)
		return 0;
	rendering->served = rendering->inherited = 0;
	return -1;
}
