#include "cli/entries.h"

#include "store/scan.h"
#include "util/text.h"

#define ROW "%-*s  %-*.*s  %-10s  %-6s  %-38s  %s%s%s%s"

struct list {
	struct scope *scope;
	entries_filter *filter;
	const void *context;
	const struct shelf *shelf;
	struct library_id library;
	char code[BUILD_CODE_SIZE]; /* of the shelf's kernels */
	int name_width;
	bool headed;
	/* The last entry that was shown, so that none is shown twice if the reading starts over. */
	struct buffer key, switches;
};

static void print_json(const struct list *list, const struct entry *entry, const char *gpu, const char *switches)
{
	struct json *json = &list->scope->json;
	const struct shelf *shelf = list->shelf;
	const enum file_kind kind = files_kind(shelf->file);

	json_open(json, NULL, '{');
	json_string(json, "name", shelf->name);
	json_string(json, "build", list->library.text);
	json_optional(json, "gpu", gpu);
	json_string(json, "file", shelf->file);
	json_string(json, "kind", kind_traits(kind)->word);
	json_string(json, "key", show_key(kind, entry->record.key));
	json_optional(json, "switches", switches);
	json_number(json, "generation", entry->generation);
	json_number(json, "bytes", entry->record.value.size);
	show_origin_json(json, "saved", &entry->origin);
	json_close(json, '}');
}

static void print_row(struct list *list, const struct entry *entry, const char *gpu, const char *switches)
{
	const enum file_kind kind = files_kind(list->shelf->file);
	const int digits = list->scope->id_digits;

	if (!list->headed)
		show_line(ROW, list->name_width, "NAME", digits, digits, "BUILD", "GPU", "KIND", "SAVED", "KEY", "", "",
			  "");
	list->headed = true;
	show_line(ROW, list->name_width, list->shelf->name, digits, digits, list->library.text, *gpu ? gpu : "all",
		  kind_traits(kind)->word, show_origin(&entry->origin).text, show_key(kind, entry->record.key),
		  *switches ? " (under " : "", switches, *switches ? ")" : "");
}

static int begin(void *context, const struct scan_summary *summary, struct error *err)
{
	struct list *list = context;

	(void)err;
	text_copy(list->code, sizeof list->code, summary->build.code);
	return 0;
}

static enum visit visit(void *context, const struct entry *entry, struct error *err)
{
	struct list *list = context;
	const struct entry last = { .record.key = buffer_bytes(&list->key), .switches = buffer_bytes(&list->switches) };
	char gpu[FILE_GPU_SIZE], switches[SWITCHES_SIZE];

	if (entry->tombstone || entry_compare(entry, &last) <= 0 ||
	    (list->filter && !list->filter(list->context, files_kind(list->shelf->file), entry)))
		return VISIT_MORE;
	list->key.size = list->switches.size = 0;
	if (buffer_append(&list->key, entry->record.key.data, entry->record.key.size) < 0 ||
	    buffer_append(&list->switches, entry->switches.data, entry->switches.size) < 0)
		return error_errno(err, ENOMEM, "cannot list %s", list->shelf->file);
	files_gpu(list->shelf->file, gpu);
	text_copy(switches, sizeof switches, list->code);
	if (entry->switches.size)
		text_format(switches, sizeof switches, "%.*s", (int)entry->switches.size, entry->switches.data);
	if (list->scope->json.stream)
		print_json(list, entry, gpu, switches);
	else
		print_row(list, entry, gpu, switches);
	return VISIT_MORE;
}

void entries_list(struct scope *scope, entries_filter *filter, const void *context)
{
	struct list list = { .scope = scope, .filter = filter, .context = context, .name_width = (int)strlen("NAME") };
	const struct scan_visitor visitor = { .begin = begin, .entry = visit, .context = &list };
	struct scan_summary summary;
	struct error err;

	array_for_each(shelf, &scope->shelves)
		if ((int)strlen(shelf->name) > list.name_width)
			list.name_width = (int)strlen(shelf->name);
	if (scope->json.stream)
		json_open(&scope->json, "entries", '[');
	array_for_each(shelf, &scope->shelves) {
		list.shelf = shelf;
		list.library = scope_library_of(&scope->shelves, shelf);
		list.key.size = 0;
		if (scan_shelf(&scope->store, shelf, &visitor, &scope->maintenance, &summary, &err) < 0)
			scope_fault(scope, err.text);
	}
	if (scope->json.stream)
		json_close(&scope->json, ']');
	buffer_free(&list.key);
	buffer_free(&list.switches);
}
