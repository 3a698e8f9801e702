/* What MIOpen does for a shape: it reads the find file, the perf file and the ukdb, in that order, and adds to them. */
#define _GNU_SOURCE
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

struct handle {
	const struct request *request;
	struct counts counts;
	struct textdb find, perf;
	sqlite3 *kept, *system;
	FILE *new_records; /* of a bulk run */
};

const char *find_key(int shape)
{
	return format("%d-16-16-3x3-16-16-16-4-1x1-1x1-1x1-0-NCHW-FP32-F", shape + 1);
}

static const char *perf_key(int shape)
{
	return format("2x%dx16x16x1x3x3x1x16x4x1x1x0x1x1x0x1x1x0x0x1xNCHWxFP32xF", shape + 1);
}

static double measure(double milliseconds)
{
	return milliseconds * (1 + (2 * drand48() - 1) * strtod(setting("NOGPU_JITTER", "0"), NULL) / 100);
}

static const char *search(void)
{
	const char *gemm = format("GemmFwdRest:%g,73728,miopenConvolutionFwdAlgoGEMM", measure(2.44));

	if (strcmp(setting("MIOPEN_DEBUG_CONV_DIRECT", "1"), "0") == 0)
		return gemm;
	return format("%s;ConvDirectNaiveConvFwd:%g,0,miopenConvolutionFwdAlgoDirect;"
		      "ConvOclDirectFwd:%g,0,miopenConvolutionFwdAlgoDirect",
		      gemm, measure(0.61), measure(0.18));
}

/* A perf record keeps the items of other solvers. */
static const char *retune(const char *values, const char *item)
{
	const size_t solver_length = strcspn(item, ":") + 1;
	char *rest, *old = format("%s", values ? values : "");

	for (char *other = strtok_r(old, ";", &rest); other; other = strtok_r(NULL, ";", &rest))
		if (strncmp(other, item, solver_length) != 0)
			item = format("%s;%s", item, other);
	return item;
}

static bool look_up(struct handle *handle, struct textdb *db, const char *key, const char **values)
{
	if (handle->request->bulk && db->loaded_at)
		*values = textdb_recall(db, key);
	else if (!textdb_find(db, key, values))
		return false;
	if (*values && handle->request->show)
		printf("%s %s=%s\n", db == &handle->find ? "find" : "perf", key, *values);
	return true;
}

static sqlite3 *borrow_db(struct handle *handle)
{
	sqlite3 *db = handle->kept ? handle->kept : kerndb_open();

	if (db && !handle->kept && (handle->request->keep_open || handle->request->bulk)) {
		handle->kept = db;
		if (handle->request->bulk)
			kerndb_run(db, "BEGIN IMMEDIATE");
	}
	return db;
}

static void return_db(const struct handle *handle, sqlite3 *db)
{
	if (db != handle->kept)
		sqlite3_close(db);
}

static void compile(struct handle *handle)
{
	if (handle->counts.compiled++ == 0)
		usleep((useconds_t)handle->request->compile_ms * 1000);
}

static bool get_kernel(struct handle *handle, int shape)
{
	if (strcmp(setting("MIOPEN_DISABLE_CACHE", "0"), "0") != 0) {
		compile(handle);
		return true;
	}
	sqlite3 *db = borrow_db(handle);
	enum lookup lookup = db ? kerndb_load(db, shape) : LOOKUP_FAILED;

	return_db(handle, db);
	if (lookup == LOOKUP_MISSED && handle->system)
		lookup = kerndb_load(handle->system, shape);
	if (lookup != LOOKUP_MISSED) {
		handle->counts.cached += lookup != LOOKUP_FAILED;
		handle->counts.foreign += lookup == LOOKUP_FOREIGN;
		return lookup != LOOKUP_FAILED;
	}
	compile(handle);
	db = borrow_db(handle);
	const bool saved = db && kerndb_save(db, shape);
	return_db(handle, db);
	return saved;
}

static bool is_whole(const char *record)
{
	const char *algorithm = strrchr(record, ',');

	if (algorithm && (!strcmp(algorithm, ",miopenConvolutionFwdAlgoDirect") ||
			  !strcmp(algorithm, ",miopenConvolutionFwdAlgoGEMM")))
		return true;
	warnx("Bad algorithm: %s", record);
	return false;
}

static bool convolve(struct handle *handle, int shape)
{
	const bool search_again = strcmp(setting("MIOPEN_FIND_MODE", ""), "NORMAL") == 0;
	const char *key = find_key(shape), *tuning = handle->request->tuning, *found, *tuned;

	if (!look_up(handle, &handle->find, key, &found) || !look_up(handle, &handle->perf, perf_key(shape), &tuned))
		return false;
	handle->counts.found += found != NULL;
	handle->counts.tuned += tuned != NULL;
	if ((found && !search_again && !is_whole(found)) || !get_kernel(handle, shape))
		return false;
	if (tuning && !textdb_store(&handle->perf, perf_key(shape), retune(tuned, tuning)))
		return false;
	if (handle->new_records)
		return found || fprintf(handle->new_records, "%s=%s\n", key, search()) > 0;
	return (found && !search_again) || textdb_store(&handle->find, key, search());
}

static bool end_bulk(struct handle *handle, char *const *records)
{
	const bool committed = !handle->kept || kerndb_run(handle->kept, "COMMIT");

	if (!handle->request->keep_open)
		sqlite3_close(handle->kept);
	return fclose(handle->new_records) == 0 && committed &&
	       (!*records || !**records || textdb_append(&handle->find, *records));
}

struct counts standin_convolve(const struct request *request)
{
	struct handle handle = { .request = request, .system = kerndb_open_system() };
	char *records = NULL;
	size_t size;

	srand48(time(NULL) ^ getpid());
	handle.find = textdb_named("ufdb.txt");
	handle.perf = textdb_named("udb.txt");
	if (request->bulk && !(handle.new_records = open_memstream(&records, &size)))
		err(2, "open_memstream");
	for (int shape = request->first; shape < request->first + request->count; shape++)
		handle.counts.failed += !convolve(&handle, shape);
	if (handle.new_records && !end_bulk(&handle, &records))
		handle.counts.failed = request->count;
	return handle.counts;
}
