#include "miopen/finddb.h"

#include <math.h>
#include <xxhash.h>

#include "util/cleanup.h"

#define ALGORITHM_PREFIX "miopenConvolution"

/* A new best solver counts once the old one takes this many times as long. */
#define CLEAR_WIN 1.1

static bool skip(struct bytes *text, const char *prefix)
{
	if (!bytes_start_with(*text, bytes_of(prefix)))
		return false;
	*text = bytes_after(*text, strlen(prefix));
	return true;
}

/* Appends the digits at the start of `text` to `*number`, and returns how many there were. */
static int skip_digits(struct bytes *text, double *number)
{
	int count = 0;

	for (; text->size && text->data[0] >= '0' && text->data[0] <= '9'; text->data++, text->size--, count++)
		*number = *number * 10 + (text->data[0] - '0');
	return count;
}

static double scale(double number, int exponent)
{
	double power = 1;

	for (int i = abs(exponent); i > 0; i--)
		power *= 10;
	return exponent < 0 ? number / power : number * power;
}

/* Reads what %g prints. strtod() would follow the locale, and all nodes must rank records alike. */
static bool parse_time(struct bytes text, double *time)
{
	const bool negative = skip(&text, "-");
	double number = 0, exponent = 0;

	*time = INFINITY;
	if (skip(&text, "nan") || skip(&text, "inf"))
		return !text.size;
	if (text.size > 64)
		return false;
	const int whole = skip_digits(&text, &number);
	const int decimals = skip(&text, ".") ? skip_digits(&text, &number) : 0;
	if (skip(&text, "e") || skip(&text, "E")) {
		const bool down = !skip(&text, "+") && skip(&text, "-");

		if (!skip_digits(&text, &exponent) || exponent > 400)
			return false;
		exponent = down ? -exponent : exponent;
	}
	number = scale(number, (int)exponent - decimals);
	if (!negative && number > 0)
		*time = number;
	return whole + decimals && !text.size;
}

static bool is_count(struct bytes text)
{
	double number = 0;

	return text.size <= 20 && skip_digits(&text, &number) && !text.size;
}

/* A torn name makes MIOpen fail with "Bad algorithm". Any other is let through, for the sake of later releases. */
static bool is_whole_algorithm(struct bytes name)
{
#define ALGORITHMS(direction) \
	ALGORITHM_PREFIX direction "AlgoDirect", ALGORITHM_PREFIX direction "AlgoFFT", \
		ALGORITHM_PREFIX direction "AlgoGEMM", ALGORITHM_PREFIX direction "AlgoImplicitGEMM", \
		ALGORITHM_PREFIX direction "AlgoWinograd"
	static const char *const known[] = { ALGORITHMS("Fwd"), ALGORITHMS("BwdData"), ALGORITHMS("BwdWeights") };
#undef ALGORITHMS

	for (size_t i = 0; name.size && i < COUNT_OF(known); i++)
		if (name.size < strlen(known[i]) && !memcmp(name.data, known[i], name.size))
			return false;
	return name.size && textdb_is_plain(name, " \"<");
}

bool finddb_parse(const struct text_item *text, struct find_item *item)
{
	struct bytes id = text->id, rest = text->values, time, workspace, name;
	const bool old = skip(&id, ALGORITHM_PREFIX);

	if (!textdb_is_plain(text->id, "=") || !textdb_is_plain(text->values, "="))
		return false;
	item->solver = text->id;
	if (old)
		textdb_cut(&rest, ',', &item->solver);
	textdb_cut(&rest, ',', &time);
	textdb_cut(&rest, ',', &workspace);
	const bool more = textdb_cut(&rest, ',', &name);
	if (!item->solver.size || !parse_time(time, &item->time) || !is_count(workspace))
		return false;
	/* A stray comma is nobody's new field. */
	return old ? name.size && rest.size : is_whole_algorithm(name) && (!more || rest.size);
}

/* Gives the well-formed items of a record's value, and returns their number. */
static size_t parse_items(struct bytes value, struct find_item items[TEXTDB_MAX_ITEMS])
{
	struct text_items text;
	size_t count = 0;

	textdb_split(value, &text);
	for (size_t i = 0; i < text.count; i++)
		count += finddb_parse(&text.items[i], &items[count]);
	return count;
}

const char *finddb_fault(struct bytes key, struct bytes value)
{
	const char *fault = textdb_key_fault(key);
	struct text_items text;
	struct find_item item;

	if (fault)
		return fault;
	if (value.size > RECORD_MAX_LINE - key.size - 1)
		return "it is too long";
	textdb_split(value, &text);
	for (size_t i = 0; i < text.count; i++)
		text.malformed += !finddb_parse(&text.items[i], &item);
	if (text.malformed || !textdb_is_plain(value, "="))
		return "a solver's result is malformed";
	return text.count ? NULL : "it names no solver";
}

static uint64_t hash(struct bytes bytes)
{
	return XXH64(bytes.data, bytes.size, 0);
}

/* The order of items means nothing, so names break a tie. NULL if no time was measured. */
static const struct find_item *fastest(const struct find_item *items, size_t count)
{
	const struct find_item *best = NULL;

	for (const struct find_item *item = items; item < items + count; item++)
		if (item->time < (best ? best->time : INFINITY) ||
		    (best && item->time == best->time && bytes_compare(item->solver, best->solver) < 0))
			best = item;
	return best;
}

static struct record_summary summarize_items(const struct find_item *items, size_t count)
{
	const struct find_item *best = fastest(items, count);
	struct record_summary summary = { .best = best ? hash(best->solver) : 0 };

	for (size_t i = 0; i < count; i++)
		summary.content += hash(items[i].solver);
	return summary;
}

struct record_summary finddb_summarize(const struct record *record)
{
	struct find_item items[TEXTDB_MAX_ITEMS];

	return summarize_items(items, parse_items(record->value, items));
}

bool finddb_changed(const struct record *record, struct record_summary before)
{
	struct find_item items[TEXTDB_MAX_ITEMS];
	double old_best = INFINITY;

	const size_t count = parse_items(record->value, items);
	if (summarize_items(items, count).content != before.content)
		return true;
	for (size_t i = 0; i < count; i++)
		if (hash(items[i].solver) == before.best && items[i].time < old_best)
			old_best = items[i].time;
	const struct find_item *best = fastest(items, count);
	return best && best->time * CLEAR_WIN < old_best;
}

double finddb_best_time(struct bytes value)
{
	struct find_item items[TEXTDB_MAX_ITEMS];
	const struct find_item *best = fastest(items, parse_items(value, items));

	return best ? best->time : INFINITY;
}
