/* What MIOpen does for a shape: it reads the find file, the perf file and the ukdb, in that order, and adds to them. */
#define _GNU_SOURCE
#include <err.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "hip.h"
#include "internal.h"

struct handle {
	const struct request *request;
	struct counts *counts;
	struct textdb find, perf, system_find, system_perf;
	bool cache_disabled;
	sqlite3 *kept, *kept_system;
	void *loaded;	   /* a tree of the shapes whose kernels are in memory */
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

static bool has_solver_of(const char *record, const char *item)
{
	return strstr(format(";%s", record), format(";%.*s:", (int)strcspn(item, ":"), item));
}

/* A perf record keeps the items of other solvers. Either record may be NULL. */
static const char *overlay(const char *upper, const char *lower)
{
	if (!upper || !lower)
		return upper ? upper : lower;
	char *rest, *items = format("%s", lower);

	for (char *item = strtok_r(items, ";", &rest); item; item = strtok_r(NULL, ";", &rest))
		if (!has_solver_of(upper, item))
			upper = format("%s;%s", upper, item);
	return upper;
}

static bool look_up(const struct request *request, int shape, struct textdb *db, const char *key, const char **values)
{
	if (!request->bulk || shape == request->first)
		return textdb_find(db, key, values);
	*values = textdb_recall(db, key);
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

static enum lookup look_in_system(struct handle *handle, int shape)
{
	sqlite3 *db = handle->kept_system ? handle->kept_system : kerndb_open_system();
	const enum lookup lookup = db ? kerndb_load(db, shape) : LOOKUP_MISSED;

	if (handle->request->keep_open || handle->request->bulk)
		handle->kept_system = db;
	else
		sqlite3_close(db);
	return lookup;
}

static int compare_shapes(const void *a, const void *b)
{
	return ((intptr_t)a > (intptr_t)b) - ((intptr_t)a < (intptr_t)b);
}

static void load_module(struct handle *handle, int shape)
{
	const void *module;

	hipModuleLoadData(&module, kernel_compile(shape)->blob);
	tsearch((void *)(intptr_t)shape, &handle->loaded, compare_shapes);
}

static void compile(struct handle *handle, int shape)
{
	handle->counts->compiled++;
	if (handle->request->every_compile_ms > 0)
		usleep((useconds_t)handle->request->every_compile_ms * 1000);
	load_module(handle, shape);
}

static bool get_kernel(struct handle *handle, int shape)
{
	if (tfind((void *)(intptr_t)shape, &handle->loaded, compare_shapes))
		return true;
	if (handle->cache_disabled) {
		compile(handle, shape);
		return true;
	}
	sqlite3 *db = borrow_db(handle);
	enum lookup lookup = db ? kerndb_load(db, shape) : LOOKUP_FAILED;

	return_db(handle, db);
	if (lookup == LOOKUP_MISSED)
		lookup = look_in_system(handle, shape);
	if (lookup == LOOKUP_FAILED)
		return false;
	if (lookup != LOOKUP_MISSED) {
		handle->counts->cached++;
		handle->counts->foreign += lookup == LOOKUP_FOREIGN;
		load_module(handle, shape);
		return true;
	}
	compile(handle, shape);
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

static void show(const char *kind, const char *key, const char *values)
{
	if (values)
		printf("%s %s=%s\n", kind, key, values);
}

static bool convolve(struct handle *handle, int shape)
{
	const struct request *request = handle->request;
	const bool search_again = strcmp(setting("MIOPEN_FIND_MODE", ""), "NORMAL") == 0;
	const char *key = find_key(shape), *tuning_key = perf_key(shape), *found, *own_tuning;

	if (!look_up(request, shape, &handle->find, key, &found) ||
	    !look_up(request, shape, &handle->perf, tuning_key, &own_tuning))
		return false;
	if (!found)
		found = textdb_recall(&handle->system_find, key);
	const char *tuned = overlay(own_tuning, textdb_recall(&handle->system_perf, tuning_key));

	if (request->show) {
		show("find", key, found);
		show("perf", tuning_key, tuned);
	}
	handle->counts->found += found != NULL;
	handle->counts->tuned += tuned != NULL;
	if ((found && !search_again && !is_whole(found)) || !get_kernel(handle, shape))
		return false;
	if (request->tuning && !textdb_store(&handle->perf, tuning_key, overlay(request->tuning, own_tuning)))
		return false;
	if (found && (request->bulk || !search_again))
		return true;
	handle->counts->searched++;
	if (request->bulk)
		return fprintf(handle->new_records, "%s=%s\n", key, search()) > 0;
	return textdb_store(&handle->find, key, search());
}

static bool end_bulk(struct handle *handle, char *const *records)
{
	const bool committed =
		!handle->kept || sqlite3_get_autocommit(handle->kept) || kerndb_run(handle->kept, "COMMIT");

	if (!handle->request->keep_open) {
		sqlite3_close(handle->kept);
		sqlite3_close(handle->kept_system);
		handle->kept = handle->kept_system = NULL;
	}
	return fclose(handle->new_records) == 0 && committed &&
	       (!*records || !**records || textdb_append(&handle->find, *records));
}

/* Asks for the variables in the order of the real library. */
static void start(struct handle *handle)
{
	srand48(time(NULL) ^ getpid());
	handle->find = textdb_named("ufdb.txt");
	handle->perf = textdb_named("udb.txt");
	handle->system_find = textdb_of_system("HIP.fdb.txt");
	handle->system_perf = textdb_of_system("db.txt");
	handle->cache_disabled = strcmp(setting("MIOPEN_DISABLE_CACHE", "0"), "0") != 0;
}

void standin_convolve(const struct request *request, struct counts *counts)
{
	static struct handle handle;
	char *records = NULL;
	size_t size;

	if (!handle.find.path)
		start(&handle);
	handle.request = request;
	handle.counts = counts;
	if (request->bulk && !(handle.new_records = open_memstream(&records, &size)))
		err(2, "open_memstream");
	for (int shape = request->first; shape < request->first + request->count; shape++)
		counts->failed += !convolve(&handle, shape);
	if (request->bulk && !end_bulk(&handle, &records))
		counts->failed = request->count;
}
