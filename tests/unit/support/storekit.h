/* A store to try things on, and find records that a few numbers describe. Functions without an `err` fail the test. */
#pragma once
#include "cachefile.h"
#include "store/compact.h"
#include "store/publish.h"
#include "store/spool.h"
#include "store/verify.h"
#include "store/view.h"
#include "util/clock.h"
#include "util/text.h"

#define KIT_FIND_FILE "gfx90a6e.HIP.3_4_0_.ufdb.txt"
#define KIT_KERNEL_FILE "gfx90a6e.ukdb"
#define KIT_BUILD "0123456789abcdef0123456789abcdef01234567"

struct kit {
	struct dir dir; /* holds the store, and is the scratch directory */
	struct store store;
	struct shelf shelf;
	struct build build;
};

/* A test whose `*state` is a `struct kit` with a store that does not exist yet. */
#define test_with_kit(test) cmocka_unit_test_setup_teardown(test, kit_setup, kit_teardown)

struct fact {
	unsigned key;
	uint64_t generation;
	unsigned milliseconds; /* of its one solver; 0 makes a tombstone */
	const char *switches;
	int64_t time;
};

#define FACTS(...) (const struct fact[]){ __VA_ARGS__ }, COUNT_OF(((const struct fact[]){ __VA_ARGS__ }))

struct fact_text {
	char key[16], value[64];
};

/* What a view served, by key. */
struct served {
	unsigned milliseconds; /* 0 if nothing */
	uint64_t generation;
	bool fits;
};

struct reading {
	const struct store *seeds;
	size_t seed_count;
	const char *switches;
	uint64_t limit; /* 0 for none */
	bool late;	/* the deadline has passed */

	ARRAY(struct served) keys;
	size_t count; /* of those that were served */
	unsigned beginnings;
	char damage[2048];
};

#define cleanup_reading cleanup(reading_free)
#define assert_works(call, err) \
	do { \
		if ((call) < 0) \
			fail_msg("%s", (err)->text); \
	} while (0)

/* cmocka's own has a different name in each major version. */
#define assert_between(value, low, high) \
	do { \
		const long long found = (value); \
		if (found < (long long)(low) || found > (long long)(high)) \
			fail_msg("%s is %lld", #value, found); \
	} while (0)

int kit_setup(void **state);
int kit_teardown(void **state);

/* Turns to the store of that name in the kit's directory, or at that absolute path. */
void kit_use_store(struct kit *kit, const char *name);
void kit_remove_store(struct kit *kit);

struct entry kit_entry(const struct fact *fact, struct fact_text *text);

/* Both give a local segment for the kit's shelf. The records get generation 1. */
int kit_segment(const struct kit *kit, const struct fact *facts, size_t count);
int kit_segment_of_records(const struct kit *kit, const struct record_list *records);

struct publish_request kit_request(struct kit *kit, const int *source);

/* Closes `source`. */
struct publish_result kit_publish(struct kit *kit, int source);
struct publish_result kit_save(struct kit *kit, const struct fact *facts, size_t count);

/* Keys from `first` on, of generation 1 and 7 ms. */
int kit_range(const struct kit *kit, unsigned first, unsigned count);

/* Puts a local segment on the shelf as it is, and closes it. */
void kit_plant(struct kit *kit, int source, const char *name);

int kit_try_read(const struct kit *kit, struct reading *reading, struct error *err);
void kit_read(const struct kit *kit, struct reading *reading);
struct served reading_get(const struct reading *reading, unsigned key);
void reading_free(struct reading *reading);

/* Replaces `records` with all that a view serves. */
void kit_read_records(const struct kit *kit, struct record_list *records);

struct compact_result kit_compact(struct kit *kit, bool fully);
uint64_t kit_forget(struct kit *kit, unsigned first, unsigned count);
struct verify_result kit_verify(struct kit *kit);
size_t kit_count_segments(const struct kit *kit);

/* The path of a name on the shelf, or with NULL of its only segment. It lasts until the next call. */
const char *kit_path(const struct kit *kit, const char *name);
void kit_flip(const char *path, off_t offset);

/* Changes with the name, size, mode or time of anything in the store. */
uint64_t kit_fingerprint(const struct kit *kit);
