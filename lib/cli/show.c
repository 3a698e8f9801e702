#include "cli/show.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <time.h>

#include "miopen/kinds.h"
#include "util/text.h"

void show_line(const char *format, ...)
{
	static char line[RECORD_MAX_KEY + 2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	text_make_printable(line);
	puts(line);
}

static void append_count(struct phrase *phrase, uint64_t count, const char *noun)
{
	if (count)
		text_append(phrase->text, sizeof phrase->text, "%s%s", *phrase->text ? ", " : "",
			    text_count(count, noun).text);
}

struct phrase show_counts(const struct counts *counts)
{
	struct phrase phrase = { "" };

	append_count(&phrase, counts->kernels, "kernel");
	append_count(&phrase, counts->find_records, "find record");
	append_count(&phrase, counts->perf_records, "perf record");
	return *phrase.text ? phrase : (struct phrase){ "nothing" };
}

void show_counts_json(struct json *json, const char *name, const struct counts *counts)
{
	if (name)
		json_open(json, name, '{');
	json_number(json, "kernels", counts->kernels);
	json_number(json, "find_records", counts->find_records);
	json_number(json, "perf_records", counts->perf_records);
	if (name)
		json_close(json, '}');
}

const char *show_switches(const char *switches)
{
	return *switches ? switches : "MIOpen's defaults";
}

struct phrase show_entries(uint64_t count)
{
	struct phrase phrase;

	text_format(phrase.text, sizeof phrase.text, "%" PRIu64 " %s", count, count == 1 ? "entry" : "entries");
	return phrase;
}

struct phrase show_build(const struct build *build, int id_digits)
{
	struct phrase phrase;

	text_format(phrase.text, sizeof phrase.text, "build %.*s", id_digits, build->id);
	if (*build->version)
		text_append(phrase.text, sizeof phrase.text, " (MIOpen %s)", build->version);
	return phrase;
}

/* "" if there is no such account. Each look-up may be a trip to a directory server, and a store has few users. */
static const char *user_name(uint32_t uid)
{
	static struct known_user {
		bool set;
		uint32_t uid;
		char name[128];
	} users[251];
	struct known_user *user = &users[uid % (sizeof users / sizeof *users)];

	if (!user->set || user->uid != uid) {
		const struct passwd *account = getpwuid(uid);

		*user = (struct known_user){ .set = true, .uid = uid };
		text_copy(user->name, sizeof user->name, account ? account->pw_name : "");
	}
	return user->name;
}

static struct short_text format_time(int64_t seconds, bool for_programs)
{
	const time_t moment = (time_t)seconds;
	struct short_text made = { "?" };
	struct tm parts;

	if (for_programs && gmtime_r(&moment, &parts))
		strftime(made.text, sizeof made.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
	if (!for_programs && localtime_r(&moment, &parts))
		strftime(made.text, sizeof made.text, "%Y-%m-%d %H:%M", &parts);
	return made;
}

struct phrase show_origin(const struct origin *origin)
{
	const char *user = user_name(origin->uid);
	struct phrase phrase;

	text_format(phrase.text, sizeof phrase.text, "%s by %s", format_time(origin->time, false).text, user);
	if (!*user)
		text_append(phrase.text, sizeof phrase.text, "uid %" PRIu32, origin->uid);
	if (origin->job)
		text_append(phrase.text, sizeof phrase.text, ", job %" PRIu64, origin->job);
	return phrase;
}

void show_origin_json(struct json *json, const char *name, const struct origin *origin)
{
	if (!origin) {
		json_null(json, name);
		return;
	}
	json_open(json, name, '{');
	json_string(json, "time", format_time(origin->time, true).text);
	json_optional(json, "user", user_name(origin->uid));
	json_number(json, "uid", origin->uid);
	if (origin->job)
		json_number(json, "job", origin->job);
	else
		json_null(json, "job");
	json_close(json, '}');
}

const char *show_key(enum file_kind kind, struct bytes key)
{
	static char text[RECORD_MAX_KEY + 1];

	record_describe(kind, key, text, sizeof text);
	return text;
}
