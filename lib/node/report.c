#include "node/report.h"

#include <inttypes.h>
#include <stdarg.h>

#include "protocol/control.h"
#include "util/text.h"

enum {
	NODES_THAT_ARE_HEARD = 5,
	LINE_SIZE = 4000
};

static void add_note(struct notes *notes, const struct note *note)
{
	for (unsigned i = 0; i < notes->count; i++)
		if (!strcmp(notes->items[i].text, note->text))
			return;
	if (notes->count < COUNT_OF(notes->items))
		notes->items[notes->count++] = *note;
	else
		notes->more++;
}

void notes_add(struct notes *notes, enum note_kind kind, const char *format, ...)
{
	struct note note = { .kind = kind };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(note.text, sizeof note.text, format, arguments);
	va_end(arguments);
	add_note(notes, &note);
}

void notes_merge(struct notes *notes, const struct notes *others)
{
	for (unsigned i = 0; i < others->count; i++)
		add_note(notes, &others->items[i]);
	notes->more += others->more;
}

void report_cold(struct report *report, enum note_kind kind, const char *format, ...)
{
	va_list arguments;

	if (*report->cold.text && kind <= report->cold.kind)
		return;
	report->cold.kind = kind;
	va_start(arguments, format);
	vsnprintf(report->cold.text, sizeof report->cold.text, format, arguments);
	va_end(arguments);
}

void report_detail(struct report *report, const char *format, ...)
{
	char line[1536];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof line - 1, format, arguments);
	va_end(arguments);
	text_make_printable(line);
	text_append(line, sizeof line, "\n");
	if (!strstr(report->details, line) && strlen(report->details) + strlen(line) < sizeof report->details)
		text_append(report->details, sizeof report->details, "%s", line);
}

void report_add_build(struct report *report, const char *id)
{
	for (unsigned i = 0; i < report->build_count; i++)
		if (!strcmp(report->builds[i], id))
			return;
	if (report->build_count < COUNT_OF(report->builds))
		text_copy(report->builds[report->build_count++], BUILD_ID_SIZE, id);
}

/* "12 kernels, 3 find records", and perf records if there are any. */
struct counts_text {
	char text[128];
};

static struct counts_text counts_format(const struct counts *counts)
{
	struct counts_text made;

	text_format(made.text, sizeof made.text, "%s, %s", text_count(counts->kernels, "kernel").text,
		    text_count(counts->find_records, "find record").text);
	if (counts->perf_records)
		text_append(made.text, sizeof made.text, ", %s", text_count(counts->perf_records, "perf record").text);
	return made;
}

bool report_is_heard(const struct step *step)
{
	const uint64_t last = step->nodes ? step->nodes - 1 : 0;

	for (unsigned i = 0; i < NODES_THAT_ARE_HEARD; i++)
		if (step->node == last * i / (NODES_THAT_ARE_HEARD - 1))
			return true;
	return false;
}

bool report_speaks(const struct report *report, const struct step *step)
{
	if (step->settings.report == REPORT_QUIET)
		return false;
	if (!step->node)
		return true;
	return report->tally.compiled && mode_warms(step->settings.mode) &&
	       (report_is_heard(step) || report->is_reporter || step->settings.report == REPORT_VERBOSE);
}

static bool is_told(const struct note *note, const struct step *step)
{
	if (!*note->text)
		return false;
	if (note->kind <= NOTE_REMARK)
		return !step->node && step->settings.report != REPORT_QUIET;
	return note->kind == NOTE_FAULT || report_is_heard(step);
}

__attribute__((format(printf, 2, 3))) static void add_clause(char line[LINE_SIZE], const char *format, ...)
{
	va_list arguments;

	if (*line)
		text_append(line, LINE_SIZE, "; ");
	va_start(arguments, format);
	vsnprintf(line + strlen(line), LINE_SIZE - strlen(line), format, arguments);
	va_end(arguments);
}

static void describe_start(const struct report *report, const struct step *step, bool counting, char line[LINE_SIZE])
{
	const struct tally *tally = &report->tally;
	const bool is_cold = !tally->loaded && !report->warmed_without_shim &&
			     (tally->compiled || report->cold.kind > NOTE_EXPECTED);
	const bool explained = report->cold.kind == NOTE_EXPECTED ? *report->cold.text && counting && tally->compiled
								  : counting || is_told(&report->cold, step);

	if (step_is(step, MODE_ISOLATE) && counting)
		add_clause(line, "ran cold and saves nothing, as the mode is isolate");
	else if (is_cold && explained)
		add_clause(line, "ran cold: %s", report->cold.text);
	if (counting && tally->loaded)
		add_clause(line, "loaded %s from the cache, compiled %" PRIu64,
			   text_count(tally->loaded, "kernel").text, tally->compiled);
	else if (counting && report->warmed_without_shim)
		add_clause(line, "warmed %s for programs without the shim, compiled %" PRIu64,
			   text_count(report->warmed_without_shim, "kernel").text, tally->compiled);
	else if (counting && !report->is_uncounted)
		add_clause(line, "compiled %s%s", text_count(tally->compiled, "kernel").text,
			   tally->compiled && !*line ? " that the cache lacked" : "");
	if (!is_cold && explained)
		add_clause(line, "%s", report->cold.text);
}

static void describe_end(const struct report *report, const struct step *step, char line[LINE_SIZE])
{
	if (counts_total(&report->saved))
		add_clause(line, "saved %s to %s", counts_format(&report->saved).text, report->store);
	else if (step_is(step, MODE_PERSIST) && !report->incomplete && !report->unwatched)
		add_clause(line, "nothing new to save");
	else if (step_is(step, MODE_READONLY) || step_is(step, MODE_STRICT))
		add_clause(line, "%s mode saves nothing", settings_mode_name(step->settings.mode));
}

static void add_details(const struct report *report, const struct step *step, char *lines, size_t size)
{
	static const char *const phases[PHASE_COUNT] = { "prepare", "greet", "fetch", "exchange", "save" };

	for (const char *line = report->details; *line; line += strcspn(line, "\n") + 1)
		text_append(lines, size, "%s:   %.*s\n", step->host, (int)strcspn(line, "\n"), line);
	text_append(lines, size, "%s:   time in ms:", step->host);
	for (size_t phase = 0; phase < PHASE_COUNT; phase++)
		text_append(lines, size, "%s %s %.1f", phase ? "," : "", phases[phase],
			    (double)report->phase_us[phase] / 1000);
	text_append(lines, size, "\n");
}

/* Its zeroes would only stand before the reason. */
static bool only_refused(const struct report *report, const struct step *step)
{
	bool has_fault = false;

	for (unsigned i = 0; i < report->notes.count; i++)
		has_fault |= report->notes.items[i].kind > NOTE_REMARK;
	return step_is(step, MODE_STRICT) && has_fault && !report->tally.loaded && !report->warmed_without_shim;
}

void report_format(const struct report *report, const struct step *step, char *lines, size_t size)
{
	const bool speaks = report_speaks(report, step),
		   counting = speaks && report->used && !only_refused(report, step);
	char line[LINE_SIZE] = "";
	bool noted = false;

	*lines = '\0';
	if (!report->used && step->by_default)
		return;
	describe_start(report, step, counting, line);
	if (counting)
		describe_end(report, step, line);
	for (unsigned i = 0; i < report->notes.count; i++) {
		const struct note *note = &report->notes.items[i];

		if (is_told(note, step) && (report->used || note->kind > NOTE_REMARK)) {
			add_clause(line, "%s", note->text);
			noted = true;
		}
	}
	if (noted && report->notes.more)
		add_clause(line, "and %u more", report->notes.more);
	if (speaks && counts_total(&report->recovered))
		add_clause(line, "recovered %s that an earlier step had left on this node",
			   counts_format(&report->recovered).text);
	text_make_printable(line);
	if (*line)
		text_format(lines, size, "%s: %s\n", step->host, line);
	if (counting && !step->node && step->settings.report == REPORT_VERBOSE)
		add_details(report, step, lines, size);
}

void report_send(const struct report *report, const struct step *step, int control_fd)
{
	struct control_message message;

	report_format(report, step, message.text, sizeof message.text);
	control_send(control_fd, CONTROL_REPORT, report->used, message.text);
}
