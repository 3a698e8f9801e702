#include "storekit.h"

#include <ftw.h>
#include <xxhash.h>

#include "store/forget.h"
#include "store/segment.h"

int kit_setup(void **state)
{
	struct kit *kit = malloc(sizeof *kit);
	char path[64];
	struct error err;

	/* Memory, where there is some, as the tests sync many thousand times. */
	text_format(path, sizeof path, "%s/unit-test.XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
	if (!(*state = kit) || !mkdtemp(path))
		return -1;
	*kit = (struct kit){ .store = STORE_CLOSED,
			     .shelf = { "default", KIT_FIND_FILE, KIT_BUILD },
			     .build = { KIT_BUILD, "3.4.0", "/opt/rocm/lib/libMIOpen.so.1" } };
	if (dir_open(&kit->dir, path, &err) < 0)
		return -1;
	kit_use_store(kit, "store");
	return 0;
}

int kit_teardown(void **state)
{
	struct kit *kit = *state;
	const int result = fs_remove_tree(AT_FDCWD, kit->dir.path);

	store_close(&kit->store);
	dir_close(&kit->dir);
	free(kit);
	return result;
}

void kit_use_store(struct kit *kit, const char *name)
{
	struct template_context context = { 0 };
	struct error err;

	text_copy(context.directory, sizeof context.directory, kit->dir.path);
	store_close(&kit->store);
	assert_works(store_locate(&kit->store, name, &context, &err), &err);
}

void kit_remove_store(struct kit *kit)
{
	struct error err;

	assert_int_equal(fs_remove_tree(AT_FDCWD, kit->store.root.path), 0);
	assert_works(store_reopen(&kit->store, &err), &err);
}

struct entry kit_entry(const struct fact *fact, struct fact_text *text)
{
	text_format(text->key, sizeof text->key, "%08u", fact->key);
	text_format(text->value, sizeof text->value, "Solver:%u,0,miopenConvolutionFwdAlgoDirect", fact->milliseconds);
	return (struct entry){ .record = { bytes_of(text->key), bytes_of(fact->milliseconds ? text->value : "") },
			       .switches = bytes_of(fact->switches ? fact->switches : ""),
			       .generation = fact->generation,
			       .tombstone = !fact->milliseconds,
			       .origin = { .job = 81234, .time = fact->time, .uid = 1001 } };
}

static struct spool *open_spool(const struct kit *kit)
{
	struct error err;
	struct spool *spool = spool_open(&kit->dir, &kit->build, kit->shelf.file, &err);

	assert_works(spool ? 0 : -1, &err);
	return spool;
}

static int finish_spool(const struct kit *kit, struct spool *spool)
{
	struct error err;
	const int fd = fs_open_scratch(&kit->dir, &err);

	assert_works(fd < 0 ? -1 : spool_finish(spool, fd, &err), &err);
	spool_free(&spool);
	return fd;
}

static void spool_fact(struct spool *spool, const struct fact *fact)
{
	struct fact_text text;
	const struct entry entry = kit_entry(fact, &text);
	struct error err;

	assert_works(spool_add(spool, &entry, &err), &err);
}

int kit_segment(const struct kit *kit, const struct fact *facts, size_t count)
{
	struct spool *spool = open_spool(kit);

	for (size_t i = 0; i < count; i++)
		spool_fact(spool, &facts[i]);
	return finish_spool(kit, spool);
}

int kit_range(const struct kit *kit, unsigned first, unsigned count)
{
	struct spool *spool = open_spool(kit);

	for (unsigned key = first; key < first + count; key++)
		spool_fact(spool, &(struct fact){ .key = key, .generation = 1, .milliseconds = 7 });
	return finish_spool(kit, spool);
}

int kit_segment_of_records(const struct kit *kit, const struct record_list *records)
{
	struct spool *spool = open_spool(kit);
	struct error err;

	array_for_each(record, records)
		assert_works(spool_add(spool, &(struct entry){ .record = *record, .generation = 1 }, &err), &err);
	return finish_spool(kit, spool);
}

struct publish_request kit_request(struct kit *kit, const int *source)
{
	return (struct publish_request){ .store = &kit->store,
					 .name = kit->shelf.name,
					 .sources = source,
					 .source_count = 1,
					 .room.max_store = UINT64_MAX - 1,
					 .scratch = &kit->dir,
					 .deadline = clock_ms() + 60000 };
}

struct publish_result kit_publish(struct kit *kit, int source)
{
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	assert_works(publish(&request, &result, &err), &err);
	close(source);
	return result;
}

struct publish_result kit_save(struct kit *kit, const struct fact *facts, size_t count)
{
	return kit_publish(kit, kit_segment(kit, facts, count));
}

void kit_plant(struct kit *kit, int source, const char *name)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct error err;

	assert_works(layout_make_shelf(&kit->store, &kit->shelf, &dir, &err), &err);
	cleanup_close int fd = openat(dir.fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	assert_int_equal(fs_copy(fd, source), 0);
	close(source);
}

static unsigned number_in(struct bytes bytes, size_t skip)
{
	char text[32];

	text_format(text, sizeof text, "%.*s", (int)(bytes.size - skip), bytes.data + skip);
	return (unsigned)strtoul(text, NULL, 10);
}

static int begin_reading(void *context, uint64_t bytes, uint64_t *limit, struct error *err)
{
	struct reading *reading = context;

	(void)bytes, (void)err;
	reading->keys.count = reading->count = 0;
	reading->beginnings++;
	*limit = reading->limit ? reading->limit : *limit;
	return 0;
}

static int take_item(void *context, const struct view_item *item, struct error *err)
{
	struct reading *reading = context;
	const unsigned key = number_in(item->key, 0);
	struct served served = { .generation = item->generation, .fits = item->fits };

	(void)err;
	assert_true(key >= reading->keys.count);
	if (item->served) {
		struct fact_text text;

		served.milliseconds = number_in(item->served->record.value, strlen("Solver:"));
		const struct entry right =
			kit_entry(&(struct fact){ .key = key, .milliseconds = served.milliseconds }, &text);
		assert_true(bytes_equal(item->served->record.key, right.record.key));
		assert_true(bytes_equal(item->served->record.value, right.record.value));
		reading->count++;
	}
	while (reading->keys.count <= key)
		assert_non_null(array_add(&reading->keys));
	reading->keys.items[key] = served;
	return 0;
}

static void note_damage(void *context, const char *text)
{
	struct reading *reading = context;

	text_append(reading->damage, sizeof reading->damage, "%s\n", text);
}

int kit_try_read(const struct kit *kit, struct reading *reading, struct error *err)
{
	const struct view_request request = { .store = &kit->store,
					      .seeds = reading->seeds,
					      .seed_count = reading->seed_count,
					      .shelf = kit->shelf,
					      .switches = reading->switches ? reading->switches : "",
					      .scratch = &kit->dir,
					      .deadline = reading->late ? 0 : clock_ms() + 60000 };
	const struct view_visitor visitor = { begin_reading, take_item, note_damage, reading };

	*reading->damage = '\0';
	reading->beginnings = 0;
	return view_read(&request, &visitor, err);
}

void kit_read(const struct kit *kit, struct reading *reading)
{
	struct error err;

	assert_works(kit_try_read(kit, reading, &err), &err);
}

struct served reading_get(const struct reading *reading, unsigned key)
{
	return key < reading->keys.count ? reading->keys.items[key] : (struct served){ 0 };
}

void reading_free(struct reading *reading)
{
	free(reading->keys.items);
}

static int take_record(void *records, const struct view_item *item, struct error *err)
{
	(void)err;
	if (item->served)
		record_list_add(records, item->served->record.key, item->served->record.value);
	return 0;
}

void kit_read_records(const struct kit *kit, struct record_list *records)
{
	const struct view_request request = { .store = &kit->store, .shelf = kit->shelf, .scratch = &kit->dir };
	struct error err;

	record_list_free(records);
	assert_works(view_read(&request, &(struct view_visitor){ .item = take_record, .context = records }, &err),
		     &err);
}

struct compact_result kit_compact(struct kit *kit, bool fully)
{
	struct compact_result result;
	struct error err;

	assert_works(compact_shelf(&kit->store, &kit->shelf, fully, &result, &err), &err);
	return result;
}

static bool is_in_range(void *context, const struct entry *entry)
{
	const unsigned *range = context;

	return number_in(entry->record.key, 0) - range[0] < range[1];
}

uint64_t kit_forget(struct kit *kit, unsigned first, unsigned count)
{
	const struct forget_request request = { .store = &kit->store,
						.shelf = &kit->shelf,
						.matches = is_in_range,
						.context = (unsigned[]){ first, count } };
	uint64_t forgotten;
	struct error err;

	assert_works(forget_entries(&request, &(struct maintenance){ .scratch = &kit->dir }, &forgotten, &err), &err);
	return forgotten;
}

struct verify_result kit_verify(struct kit *kit)
{
	struct verify_result result = { 0 };
	struct error err;

	assert_works(verify_shelf(&kit->store, &kit->shelf, false, &(struct maintenance){ 0 }, &result, &err), &err);
	return result;
}

size_t kit_count_segments(const struct kit *kit)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct error err;
	size_t count = 0;

	if (layout_open_shelf(&kit->store, &kit->shelf, &dir, &err) == 0)
		assert_works(dir_list(&dir, &names, &err), &err);
	array_for_each(name, &names)
		count += segment_is_name(*name);
	return count;
}

const char *kit_path(const struct kit *kit, const char *name)
{
	static char path[PATH_MAX];
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct error err;

	assert_works(layout_open_shelf(&kit->store, &kit->shelf, &dir, &err), &err);
	if (!name) {
		assert_works(dir_list(&dir, &names, &err), &err);
		assert_int_equal(names.count, 1);
	}
	array_for_each(only, &names)
		name = *only;
	text_format(path, sizeof path, "%s/%s", dir.path, name);
	return path;
}

void kit_flip(const char *path, off_t offset)
{
	cleanup_close int fd = open(path, O_RDWR);
	uint8_t byte = 0;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= (uint8_t)(1u << offset % 8);
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static uint64_t fingerprint;

static int add_to_fingerprint(const char *path, const struct stat *status, int type, struct FTW *place)
{
	const int64_t facts[] = { status->st_size, status->st_mode, status->st_ctim.tv_sec, status->st_ctim.tv_nsec };

	(void)type, (void)place;
	fingerprint += XXH64(facts, sizeof facts, XXH64(path, strlen(path), 0));
	return 0;
}

uint64_t kit_fingerprint(const struct kit *kit)
{
	fingerprint = 0;
	nftw(kit->store.root.path, add_to_fingerprint, 16, FTW_PHYS);
	return fingerprint;
}
