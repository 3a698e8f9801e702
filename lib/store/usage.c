#include "store/usage.h"

#include <inttypes.h>
#include <time.h>

#include "store/lease.h"
#include "store/meta.h"
#include "store/retry.h"
#include "store/sweep.h"
#include "util/number.h"

#define DIRECTORY "usage"
#define NEW_PREFIX "new-"
#define SUM_PREFIX "sum-"

/* The sum with the highest number, and the files that it does not cover. */
struct books {
	struct dir dir;
	struct names listing;
	uint64_t number;      /* 0 if there is no sum */
	struct names covered; /* sorted; counted in the sum, but perhaps not removed yet */
	struct usage_rows rows;
	struct names damaged;
};

static void clear_books(struct books *books)
{
	names_free(&books->listing);
	names_free(&books->covered);
	names_free(&books->damaged);
	usage_rows_free(&books->rows);
}

static void close_books(struct books *books)
{
	clear_books(books);
	dir_close(&books->dir);
}

void usage_rows_free(struct usage_rows *rows)
{
	free(rows->items);
	*rows = (struct usage_rows){ 0 };
}

void usage_counts_add(struct usage_counts *sum, const struct usage_counts *more)
{
	sum->steps += more->steps;
	sum->loaded += more->loaded;
	sum->compiled += more->compiled;
	sum->shared += more->shared;
	sum->evicted += more->evicted;
}

int usage_day(int64_t time)
{
	struct tm date;

	if (!localtime_r(&(time_t){ time }, &date) || date.tm_year > 9999 - 1900)
		return 0;
	return (date.tm_year + 1900) * 10000 + (date.tm_mon + 1) * 100 + date.tm_mday;
}

static int put_rows(struct buffer *content, const struct usage_row *rows, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		struct usage_row row = rows[i];

		text_make_printable(row.name);
		text_make_printable(row.cause);
		if (meta_add_line(content, err,
				  "%" PRId64 "\t%" PRIu64 "\t%" PRIu32 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
				  "\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s",
				  row.time, row.job, row.uid, row.counts.steps, row.counts.loaded, row.counts.compiled,
				  row.counts.shared, row.counts.evicted, row.name, row.build.digits, row.cause) < 0)
			return -1;
	}
	return 0;
}

static bool parse_row(char *line, struct usage_row *row)
{
	uint64_t numbers[8];
	char *fields[11];

	if (!meta_split(line, fields, COUNT_OF(fields), numbers, COUNT_OF(numbers)) || numbers[0] > INT64_MAX)
		return false;
	*row = (struct usage_row){ .time = (int64_t)numbers[0],
				   .job = numbers[1],
				   .uid = (uint32_t)numbers[2],
				   .counts = { .steps = numbers[3],
					       .loaded = numbers[4],
					       .compiled = numbers[5],
					       .shared = numbers[6],
					       .evicted = numbers[7] } };
	text_copy(row->name, sizeof row->name, fields[8]);
	text_copy(row->build.digits, sizeof row->build.digits, fields[9]);
	text_copy(row->cause, sizeof row->cause, fields[10]);
	return true;
}

int usage_add(const struct store *store, const struct usage_row *rows, size_t count, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;
	char name[64];

	text_format(name, sizeof name, NEW_PREFIX "%s", fs_random_name().text);
	if (put_rows(&content, rows, count, err) < 0 || meta_open(store, DIRECTORY, true, &dir, err) < 0 ||
	    meta_write(&file, store, &dir, &content, err) < 0)
		return -1;
	return temporary_rename(&file, name, err);
}

static struct short_text sum_name(uint64_t number)
{
	struct short_text name;

	text_format(name.text, sizeof name.text, SUM_PREFIX "%" PRIu64, number);
	return name;
}

static uint64_t sum_number(const char *name)
{
	uint64_t number;

	return text_starts_with(name, SUM_PREFIX) && text_to_number(name + strlen(SUM_PREFIX), &number) ? number : 0;
}

static bool is_new_file(const char *name)
{
	return text_starts_with(name, NEW_PREFIX) && !strpbrk(name, "/\n");
}

static int list_files(const struct dir *dir, struct names *listing, uint64_t *highest, struct error *err)
{
	*highest = 0;
	if (dir_list(dir, listing, err) < 0)
		return -1;
	names_sort(listing);
	array_for_each(name, listing)
		if (sum_number(*name) > *highest)
			*highest = sum_number(*name);
	return 0;
}

/* Fails with ESTALE unless the highest sum has that number. */
static int confirm_sum(const struct dir *dir, uint64_t number, struct error *err)
{
	cleanup(names_free) struct names listing = { 0 };
	uint64_t highest;

	if (list_files(dir, &listing, &highest, err) < 0)
		return -1;
	return highest == number ? 0 : error_at(err, ESTALE, "cannot read", dir, NULL);
}

static int read_file(struct books *books, const char *name, struct error *err)
{
	cleanup(names_free) struct names lines = { 0 };
	bool damaged;

	if (meta_read(&books->dir, name, &lines, &damaged, err) < 0)
		return -1;
	array_for_each(line, &lines) {
		struct usage_row row;

		if (sum_number(name) && is_new_file(*line)) {
			if (names_add(&books->covered, *line) < 0)
				return error_at(err, ENOMEM, "cannot read", &books->dir, name);
		} else if (!parse_row(*line, &row)) {
			damaged = true;
		} else if (!array_push(&books->rows, row)) {
			return error_at(err, ENOMEM, "cannot read", &books->dir, name);
		}
	}
	return damaged && names_add(&books->damaged, name) < 0 ? error_at(err, ENOMEM, "cannot read", &books->dir, name)
							       : 0;
}

static int read_sum(struct books *books, struct error *err)
{
	if (books->number && read_file(books, sum_name(books->number).text, err) < 0)
		return -1;
	names_sort(&books->covered);
	return 0;
}

static bool is_uncounted(const struct books *books, const char *name)
{
	return is_new_file(name) && !names_contain_sorted(&books->covered, name);
}

static int read_all(struct books *books, struct error *err)
{
	clear_books(books);
	if (list_files(&books->dir, &books->listing, &books->number, err) < 0 || read_sum(books, err) < 0)
		return -1;
	array_for_each(name, &books->listing)
		if (is_uncounted(books, *name) && read_file(books, *name, err) < 0 && err->code != ENOENT)
			return -1;
	/* Whatever was gone is in a later sum. */
	return confirm_sum(&books->dir, books->number, err);
}

int usage_read(const struct store *store, struct usage_rows *rows, const struct maintenance *maintenance,
	       struct error *err)
{
	cleanup(close_books) struct books books = { .dir.fd = -1 };
	unsigned attempts = 0;

	usage_rows_free(rows);
	if (meta_open(store, DIRECTORY, false, &books.dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	while (read_all(&books, err) < 0)
		if ((err->code != ENOENT && err->code != ESTALE) || !retry_again(&attempts, INT64_MAX))
			return -1;
	array_for_each(name, &books.damaged) {
		error_set(err, EBADMSG, "%s/%s is damaged, so some counts are missing; no entry is affected",
			  books.dir.path, *name);
		maintenance_fault(maintenance, err->text);
	}
	*rows = books.rows;
	books.rows = (struct usage_rows){ 0 };
	return 0;
}

static int compare_keys(const struct usage_row *a, const struct usage_row *b)
{
	int order = a->job != b->job ? ORDER(a->job, b->job) : ORDER(a->uid, b->uid);

	order = order ? order : strcmp(a->name, b->name);
	return order ? order : strcmp(a->build.digits, b->build.digits);
}

static int compare_latest_first(const void *a, const void *b)
{
	return ORDER(((const struct usage_row *)b)->time, ((const struct usage_row *)a)->time);
}

static int compare_keys_then_times(const void *a, const void *b)
{
	const int order = compare_keys(a, b);

	return order ? order : compare_latest_first(a, b);
}

/* Sums the rows of one key and day, and leaves the latest first. */
static void combine(struct usage_rows *rows)
{
	struct usage_row *last = NULL;

	qsort(rows->items, rows->count, sizeof *rows->items, compare_keys_then_times);
	array_for_each(row, rows) {
		if (last && !compare_keys(last, row) && usage_day(last->time) == usage_day(row->time)) {
			if (*row->cause && (!*last->cause || row->counts.compiled > last->counts.compiled))
				memcpy(last->cause, row->cause, sizeof last->cause);
			usage_counts_add(&last->counts, &row->counts);
		} else {
			last = last ? last + 1 : rows->items;
			*last = *row;
		}
	}
	rows->count = (size_t)(last - rows->items) + 1;
	qsort(rows->items, rows->count, sizeof *rows->items, compare_latest_first);
}

/* Half of the rows that keep their job are for jobs that compiled, which a stream of warm ones must not push out. */
static void condense(struct usage_rows *rows)
{
	size_t kept[2] = { 0, 0 };

	if (!rows->count)
		return;
	combine(rows);
	array_for_each(row, rows) {
		if (row->job && kept[row->counts.compiled > 0]++ < USAGE_JOB_ROWS / 2)
			continue;
		row->job = 0;
		*row->cause = '\0';
	}
	combine(rows);
	if (rows->count <= USAGE_ROWS)
		return;

	struct usage_row *oldest = &rows->items[USAGE_ROWS - 1];
	*oldest = (struct usage_row){ .time = oldest->time, .uid = USAGE_NO_USER, .counts = oldest->counts };
	for (; rows->count > USAGE_ROWS; rows->count--)
		usage_counts_add(&oldest->counts, &rows->items[rows->count - 1].counts);
}

/* Lists the files that the next sum will cover, and adds the rows of those that the last one does not. */
static int gather(struct books *books, size_t most, struct names *covered, struct lease *lease, struct error *err)
{
	size_t checks = most, reads = most;

	/* Its maker may not have lived to remove them. No listing proves that one is gone. */
	array_for_each(name, &books->covered) {
		const bool gone = checks && (unlinkat(books->dir.fd, *name, 0) == 0 || errno == ENOENT);

		checks -= checks > 0;
		lease_renew(lease);
		if (!gone && names_add(covered, *name) < 0)
			return error_at(err, ENOMEM, "cannot list", &books->dir, NULL);
	}
	array_for_each(name, &books->listing) {
		const size_t rows = books->rows.count;

		if (!reads || !is_uncounted(books, *name))
			continue;
		reads--;
		lease_renew(lease);
		if (read_file(books, *name, err) < 0)
			books->rows.count = rows;
		else if (names_add(covered, *name) < 0)
			return error_at(err, ENOMEM, "cannot list", &books->dir, NULL);
	}
	return 0;
}

static int write_sum(const struct store *store, struct books *books, const struct names *covered, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;

	condense(&books->rows);
	if (put_rows(&content, books->rows.items, books->rows.count, err) < 0)
		return -1;
	array_for_each(name, covered)
		if (meta_add_line(&content, err, "%s", *name) < 0)
			return -1;
	/* Only one can make the next sum. One who slept through several finds its name free again, but a higher there.
	 */
	if (meta_write(&file, store, &books->dir, &content, err) < 0 ||
	    temporary_name_if_free(&file, sum_name(books->number + 1).text, err) < 0 ||
	    store_sync_dir(&books->dir, err) < 0)
		return -1;
	return confirm_sum(&books->dir, books->number + 1, err);
}

static bool is_due(const struct names *listing)
{
	size_t files = 0;

	array_for_each(name, listing)
		files += is_new_file(*name);
	return files >= USAGE_DUE_AT;
}

int usage_tidy(const struct store *store, size_t most, struct error *err)
{
	cleanup(close_books) struct books books = { .dir.fd = -1 };
	cleanup(names_free) struct names covered = { 0 };
	cleanup_lease struct lease lease = { 0 };

	if (meta_open(store, DIRECTORY, false, &books.dir, err) < 0 ||
	    list_files(&books.dir, &books.listing, &books.number, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (!is_due(&books.listing) || !lease_take(&lease, &books.dir))
		return 0;
	if (read_sum(&books, err) < 0 || gather(&books, most, &covered, &lease, err) < 0 ||
	    write_sum(store, &books, &covered, err) < 0)
		return err->code == ENOENT || err->code == ESTALE || err->code == EEXIST ? 0 : -1;
	for (size_t i = covered.count > most ? covered.count - most : 0; i < covered.count; i++) {
		lease_renew(&lease);
		unlinkat(books.dir.fd, covered.items[i], 0);
	}
	array_for_each(name, &books.listing)
		if (sum_number(*name))
			unlinkat(books.dir.fd, *name, 0);
	return sweep_listed(&books.dir, &books.listing, &(struct maintenance){ 0 }, &(struct sweep_result){ 0 }, err);
}
