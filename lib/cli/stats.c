/* miopen-cache stats: what the steps that used a store have loaded and compiled. */
#include <inttypes.h>
#include <pwd.h>
#include <time.h>

#include "cli/commands.h"
#include "cli/scope.h"
#include "store/usage.h"
#include "util/table.h"

enum {
	CHART_WIDTH = 20,
	SHOWN_DAYS = 14,
	SHOWN_GROUPS = 10,
};

enum aspect {
	BY_DAY,
	BY_USER,
	BY_NAME,
	BY_BUILD,
	BY_JOB,
	ASPECTS
};

/* What the rows with one value of an aspect add up to. */
struct group {
	char key[STORE_NAME_SIZE];
	struct usage_counts counts;
	const struct usage_row *row; /* the one that compiled most, of those with a cause if any has one */
};

struct groups {
	struct group *items;
	size_t count, capacity;
};

struct statistics {
	struct scope scope;
	int64_t since;
	uint64_t job; /* 0 for all */
	struct usage_rows rows;
	struct names damage;
	struct usage_counts total;
	struct groups by[ASPECTS];
};

static void free_statistics(struct statistics *stats)
{
	scope_close(&stats->scope);
	usage_rows_free(&stats->rows);
	names_free(&stats->damage);
	for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
		free(stats->by[aspect].items);
}

static struct short_text date_of(int64_t time)
{
	const int day = usage_day(time);
	struct short_text date;

	text_format(date.text, sizeof date.text, "%04d-%02d-%02d", day / 10000, day / 100 % 100, day % 100);
	return date;
}

static struct short_text user_name(uint32_t uid)
{
	const struct passwd *user = getpwuid(uid);
	struct short_text name;

	if (user)
		text_copy(name.text, sizeof name.text, user->pw_name);
	else
		text_format(name.text, sizeof name.text, "%" PRIu32, uid);
	return name;
}

/* Empty for a row that has no value there. */
static void key_of(const struct usage_row *row, enum aspect aspect, char key[STORE_NAME_SIZE])
{
	*key = '\0';
	if (row->uid == USAGE_NO_USER)
		return;
	if (aspect == BY_DAY)
		text_copy(key, STORE_NAME_SIZE, date_of(row->time).text);
	else if (aspect == BY_USER)
		text_format(key, STORE_NAME_SIZE, "%" PRIu32, row->uid);
	else if (aspect == BY_NAME || aspect == BY_BUILD)
		text_copy(key, STORE_NAME_SIZE, aspect == BY_NAME ? row->name : row->build.digits);
	else if (row->job)
		text_format(key, STORE_NAME_SIZE, "%" PRIu64 " %" PRIu32, row->job, row->uid);
}

static bool is_wanted(const struct statistics *stats, const struct usage_row *row)
{
	const struct scope *scope = &stats->scope;
	char name[STORE_NAME_SIZE];

	text_copy(name, sizeof name, scope->name ? scope->name : "");
	text_make_printable(name);
	/* The oldest counts are one sum, which belongs to no period. */
	if (stats->since && (row->time < stats->since || row->uid == USAGE_NO_USER))
		return false;
	return (!stats->job || row->job == stats->job) && (!*name || !strcmp(row->name, name)) &&
	       (!*scope->build.id || !strcmp(row->build.digits, last_use_key(scope->build.id).digits));
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct group *)a)->key, ((const struct group *)b)->key);
}

static int compare_most_compiled_first(const void *a, const void *b)
{
	const struct usage_counts *first = &((const struct group *)a)->counts,
				  *second = &((const struct group *)b)->counts;

	if (first->compiled != second->compiled)
		return first->compiled < second->compiled ? 1 : -1;
	return first->loaded != second->loaded ? (first->loaded < second->loaded ? 1 : -1) : compare_keys(a, b);
}

static bool tells_more(const struct usage_row *a, const struct usage_row *b)
{
	return !*a->cause != !*b->cause ? *a->cause != '\0' : a->counts.compiled > b->counts.compiled;
}

static int group_rows(struct statistics *stats, enum aspect aspect)
{
	struct groups *groups = &stats->by[aspect];
	size_t count = 0;

	array_for_each(row, &stats->rows) {
		struct group one = { .counts = row->counts, .row = row };

		key_of(row, aspect, one.key);
		if (*one.key && is_wanted(stats, row) && !array_push(groups, one))
			return -1;
	}
	if (!groups->count)
		return 0;
	qsort(groups->items, groups->count, sizeof *groups->items, compare_keys);
	array_for_each(group, groups) {
		struct group *last = count ? &groups->items[count - 1] : NULL;

		if (last && !compare_keys(last, group)) {
			usage_counts_add(&last->counts, &group->counts);
			last->row = tells_more(group->row, last->row) ? group->row : last->row;
		} else {
			groups->items[count++] = *group;
		}
	}
	groups->count = count;
	if (aspect != BY_DAY)
		qsort(groups->items, count, sizeof *groups->items, compare_most_compiled_first);
	while (aspect == BY_JOB && groups->count &&
	       (groups->count > SHOWN_GROUPS || (!stats->job && !groups->items[groups->count - 1].counts.compiled)))
		groups->count--;
	return 0;
}

static int add_up(struct statistics *stats, struct error *err)
{
	array_for_each(row, &stats->rows)
		if (is_wanted(stats, row))
			usage_counts_add(&stats->total, &row->counts);
	for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
		if (group_rows(stats, aspect) < 0)
			return error_errno(err, ENOMEM, "cannot add up the counts");
	return 0;
}

static bool has_hit_rate(const struct usage_counts *counts)
{
	return counts->loaded || counts->compiled;
}

/* Rounded down, so that 100 means no compile at all. */
static unsigned hit_percent(const struct usage_counts *counts)
{
	return (unsigned)(100 * (long double)counts->loaded / ((long double)counts->loaded + counts->compiled));
}

static void print_counts_json(struct json *json, const struct usage_counts *counts)
{
	json_number(json, "steps", counts->steps);
	json_number(json, "loaded", counts->loaded);
	json_number(json, "compiled", counts->compiled);
	if (has_hit_rate(counts))
		json_number(json, "hit_percent", hit_percent(counts));
	else
		json_null(json, "hit_percent");
	json_number(json, "shared_live", counts->shared);
	json_number(json, "evicted", counts->evicted);
}

static void print_group_json(struct json *json, enum aspect aspect, const struct group *group)
{
	const struct usage_row *row = group->row;

	json_open(json, NULL, '{');
	if (aspect == BY_JOB)
		json_number(json, "job", row->job);
	if (aspect == BY_DAY || aspect == BY_JOB)
		json_string(json, "day", date_of(row->time).text);
	if (aspect == BY_USER || aspect == BY_JOB) {
		json_string(json, "user", user_name(row->uid).text);
		json_number(json, "uid", row->uid);
	}
	if (aspect == BY_NAME || aspect == BY_JOB)
		json_string(json, "name", row->name);
	if (aspect == BY_BUILD || aspect == BY_JOB)
		json_optional(json, "build", row->build.digits);
	print_counts_json(json, &group->counts);
	if (aspect == BY_JOB)
		json_optional(json, "cause", row->cause);
	json_close(json, '}');
}

static void print_json(struct statistics *stats)
{
	static const char *const titles[ASPECTS] = { "days", "users", "names", "builds", "jobs" };
	struct json *json = &stats->scope.json;

	json_open(json, "total", '{');
	print_counts_json(json, &stats->total);
	json_close(json, '}');
	for (enum aspect aspect = 0; aspect < ASPECTS; aspect++) {
		json_open(json, titles[aspect], '[');
		array_for_each(group, &stats->by[aspect])
			print_group_json(json, aspect, group);
		json_close(json, ']');
	}
	json_strings(json, "damage", &stats->damage);
}

static void flush_table(struct statistics *stats, struct table *table)
{
	putchar('\n');
	scope_print_table(&stats->scope, table);
}

/* Whatever is not zero shows. */
static int bar_length(uint64_t count, double longest)
{
	const int length = count ? (int)(CHART_WIDTH * (double)count / longest + 0.5) : 0;

	return count && !length ? 1 : length;
}

static void add_counts(struct table *table, const struct usage_counts *counts)
{
	table_cell(table, "%" PRIu64, counts->steps);
	table_cell(table, "%" PRIu64, counts->loaded);
	table_cell(table, "%" PRIu64, counts->compiled);
	if (has_hit_rate(counts))
		table_cell(table, "%u%%", hit_percent(counts));
	else
		table_cell(table, "-");
	table_cell(table, "%" PRIu64, counts->shared);
	table_cell(table, "%" PRIu64, counts->evicted);
}

static void add_titles(struct table *table, const char *first)
{
	const char *const titles[] = { first, "STEPS", "LOADED", "COMPILED", "HITS", "SHARED", "EVICTED" };

	for (size_t i = 0; i < COUNT_OF(titles); i++)
		table_cell(table, "%s", titles[i]);
}

static void print_days(struct statistics *stats)
{
	const struct groups *days = &stats->by[BY_DAY];
	const size_t first = !stats->since && days->count > SHOWN_DAYS ? days->count - SHOWN_DAYS : 0;
	struct table table = { .alignment = "lrrrrrrl" };
	double longest = 0;

	for (size_t i = first; i < days->count; i++) {
		const double kernels = (double)days->items[i].counts.loaded + (double)days->items[i].counts.compiled;

		longest = kernels > longest ? kernels : longest;
	}
	add_titles(&table, "DAY");
	table_cell(&table, "= loaded, # compiled");
	for (size_t i = first; i < days->count; i++) {
		const struct usage_counts *counts = &days->items[i].counts;

		table_cell(&table, "%s", days->items[i].key);
		add_counts(&table, counts);
		table_cell(&table, "%.*s%.*s", bar_length(counts->loaded, longest),
			   "====================", bar_length(counts->compiled, longest), "####################");
	}
	flush_table(stats, &table);
	if (first)
		show_line("--since shows the %s before these.", text_count(first, "day").text);
}

static void print_groups(struct statistics *stats, enum aspect aspect, const char *title)
{
	const struct groups *groups = &stats->by[aspect];
	struct table table = { .alignment = "lrrrrrr" };

	if (!groups->count)
		return;
	add_titles(&table, title);
	for (const struct group *group = groups->items; group < groups->items + groups->count; group++) {
		if (group == groups->items + SHOWN_GROUPS)
			break;
		table_cell(&table, "%.*s", aspect == BY_BUILD ? stats->scope.id_digits : STORE_NAME_SIZE,
			   aspect == BY_USER ? user_name(group->row->uid).text : group->key);
		add_counts(&table, &group->counts);
	}
	flush_table(stats, &table);
	if (groups->count > SHOWN_GROUPS)
		show_line("--json has %zu more, which compiled less.", groups->count - SHOWN_GROUPS);
}

static void print_jobs(struct statistics *stats)
{
	static const char *const titles[] = { "JOB", "DAY", "USER", "NAME", "LOADED", "COMPILED", "CAUSE" };
	struct table table = { .alignment = "llllrrl" };

	if (!stats->by[BY_JOB].count)
		return;
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		table_cell(&table, "%s", titles[i]);
	array_for_each(job, &stats->by[BY_JOB]) {
		table_cell(&table, "%" PRIu64, job->row->job);
		table_cell(&table, "%s", date_of(job->row->time).text);
		table_cell(&table, "%s", user_name(job->row->uid).text);
		table_cell(&table, "%s", job->row->name);
		table_cell(&table, "%" PRIu64, job->counts.loaded);
		table_cell(&table, "%" PRIu64, job->counts.compiled);
		table_cell(&table, "%s",
			   *job->row->cause	  ? job->row->cause
			   : job->counts.compiled ? "the cache lacked them"
						  : "-");
	}
	flush_table(stats, &table);
}

static void print_text(struct statistics *stats)
{
	const struct usage_counts *total = &stats->total;

	array_for_each(line, &stats->damage)
		text_say("%s", *line);
	show_line("Store:    %s", stats->scope.store.root.path);
	if (!total->steps && !total->compiled && !total->evicted) {
		show_line(stats->rows.count ? "No counts fit. A job's own are kept for the latest jobs only."
					    : "It has no counts yet. Only steps in the mode persist leave any.");
		return;
	}
	show_line("Steps:    %" PRIu64, total->steps);
	show_line("Loaded:   %s from the cache", text_count(total->loaded, "kernel").text);
	show_line("Compiled: %s", text_count(total->compiled, "kernel").text);
	if (has_hit_rate(total))
		show_line("Hit rate: %u%%", hit_percent(total));
	show_line("Shared:   %s while steps ran", show_entries(total->shared).text);
	show_line("Evicted:  %s", text_count(total->evicted, "kernel").text);
	print_days(stats);
	print_groups(stats, BY_USER, "USER");
	print_groups(stats, BY_NAME, "NAME");
	print_groups(stats, BY_BUILD, "BUILD");
	print_jobs(stats);
	printf("\nOnly persist steps count. Compiles are exact. Loaded and shared are samples, from each step's first\n"
	       "node and the nodes that compiled, so the true hit rate may be higher.\n");
}

static bool parse_since(const char *text, int64_t *since)
{
	struct tm date = { .tm_isdst = -1 };
	const char *end = strptime(text, "%Y-%m-%d", &date);
	const int64_t now = time(NULL);
	uint64_t age;

	if (end && !*end) {
		const int day = date.tm_mday;

		*since = mktime(&date);
		return *since >= 0 && date.tm_mday == day;
	}
	if (!settings_parse_duration(text, &age) || !strpbrk(text, "smhdwSMHDW"))
		return false;
	*since = age < (uint64_t)now ? now - (int64_t)age : 1;
	return true;
}

static void note_damage(void *damage, const char *text)
{
	names_add(damage, text);
}

static int stats_main(const struct invocation *invocation)
{
	cleanup(free_statistics) struct statistics stats = { .scope = SCOPE_CLOSED };
	const struct maintenance maintenance = { .fault = note_damage, .context = &stats.damage };
	const char *since = cli_flag(invocation, "since"), *job = cli_flag(invocation, "job");
	struct error err;

	if (since && !parse_since(since, &stats.since))
		return cli_usage_error(&command_stats,
				       "--since takes an age with its unit, such as 7d, or a date, such as 2026-03-02, "
				       "not \"%s\"",
				       since);
	if (job && (!text_to_number(job, &stats.job) || !stats.job))
		return cli_usage_error(&command_stats, "--job takes a job's number, as in SLURM_JOB_ID, not \"%s\"",
				       job);

	const int status = scope_open(&stats.scope, invocation, SCOPE_WHOLE);
	if (status)
		return status;
	if (usage_read(&stats.scope.store, &stats.rows, &maintenance, &err) < 0 || add_up(&stats, &err) < 0) {
		text_say("%s", err.text);
		return EXIT_FAULT;
	}
	if (scope_begin_report(&stats.scope))
		print_json(&stats);
	else
		print_text(&stats);
	return scope_end_report(&stats.scope);
}

static const struct flag flags[] = {
	{ "since", "WHEN", "only since an age, such as 7d, or a date, such as 2026-03-02" },
	{ "job", "ID", "only this job" },
	FLAG_BUILD,
	FLAG_LIBRARY,
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_stats = {
	.name = "stats",
	.summary = "show what jobs have loaded from the store and compiled",
	.description =
		"Shows how many kernels the persist steps that used the store have loaded and compiled: in all,\n"
		"by day, user, name and build, and for the recent jobs that compiled most, with the cause.\n",
	.examples = "  miopen-cache stats\n"
		    "  miopen-cache stats --since 7d --name tuned\n"
		    "  miopen-cache stats --job 81234 --json\n",
	.flags = flags,
	.main = stats_main,
};
