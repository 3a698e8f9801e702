#include "cli/doctor/findings.h"

#include <stdarg.h>

#include "cli/show.h"
#include "util/cleanup.h"
#include "util/text.h"

static const char *const level_names[] = { "ok", "note", "warning", "fault" };

static struct finding *add(struct findings *findings, const struct finding *finding)
{
	static struct finding nowhere;

	for (unsigned i = 0; i < findings->count; i++)
		if (!strcmp(findings->items[i].text, finding->text))
			return &nowhere;
	findings->of_level[finding->level]++;
	if (findings->count == COUNT_OF(findings->items))
		return &nowhere;
	findings->items[findings->count] = *finding;
	return &findings->items[findings->count++];
}

struct finding *findings_add(struct findings *findings, enum level level, const char *check, const char *format, ...)
{
	struct finding finding = { .level = level };
	va_list arguments;

	text_copy(finding.check, sizeof finding.check, check);
	va_start(arguments, format);
	vsnprintf(finding.text, sizeof finding.text, format, arguments);
	va_end(arguments);
	return add(findings, &finding);
}

void findings_remedy(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->remedy, sizeof finding->remedy, format, arguments);
	va_end(arguments);
}

void findings_add_error(struct findings *findings, enum level level, const char *check, const char *text,
			const char *remedy)
{
	int length = (int)strlen(text);

	for (const char *at = text; (at = strstr(at, "; ")); at += strlen("; ")) {
		length = (int)(at - text);
		remedy = at + strlen("; ");
	}
	findings_remedy(findings_add(findings, level, check, "%.*s", length, text), "%s", remedy);
}

void findings_merge(struct findings *findings, const struct findings *others)
{
	for (unsigned i = 0; i < others->count; i++)
		add(findings, &others->items[i]);
}

void findings_print(const struct findings *findings)
{
	const unsigned faults = findings->of_level[LEVEL_FAULT], warnings = findings->of_level[LEVEL_WARNING];

	for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
		show_line("%-8s %-10s %s", level_names[finding->level], finding->check, finding->text);
		if (finding->foreign)
			show_line("%-19s This is not the cache's fault.", "");
		if (*finding->remedy)
			show_line("%-19s Remedy: %s", "", finding->remedy);
	}
	if (faults || warnings)
		show_line("Found %s and %s.", text_count(faults, "fault").text, text_count(warnings, "warning").text);
	else
		show_line("Found no fault.");
}

void findings_print_json(const struct findings *findings, struct json *json)
{
	json_open(json, NULL, '{');
	json_open(json, "findings", '[');
	for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
		json_open(json, NULL, '{');
		json_string(json, "check", finding->check);
		json_string(json, "level", level_names[finding->level]);
		json_string(json, "text", finding->text);
		json_optional(json, "remedy", finding->remedy);
		json_bool(json, "unrelated", finding->foreign);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}
