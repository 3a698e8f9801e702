#include "cli/export/left_out.h"

#include "store/view.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	MOST_CONTEXTS_NAMED = 4
};

struct counting {
	const char *reader;
	struct left_out *left_out;
	uint64_t before;
	/* Of the key that is being read. */
	struct buffer key;
	bool is_served;
	char switches[SWITCHES_SIZE];
};

static void end_key(struct counting *counting)
{
	struct left_out *left_out = counting->left_out;

	if (counting->key.size && !counting->is_served) {
		left_out->find_records++;
		if (left_out->switches.count < MOST_CONTEXTS_NAMED)
			names_add_once(&left_out->switches, counting->switches);
	}
	counting->key.size = 0;
	counting->is_served = false;
}

static int begin(void *context, uint64_t bytes, uint64_t *limit, struct error *err)
{
	struct counting *counting = context;

	(void)bytes, (void)limit, (void)err;
	counting->key.size = 0;
	counting->left_out->find_records = counting->before;
	return 0;
}

static int add_item(void *context, const struct view_item *item, struct error *err)
{
	struct counting *counting = context;

	if (!item->served)
		return 0;
	if (!bytes_equal(item->key, buffer_bytes(&counting->key))) {
		end_key(counting);
		if (buffer_append(&counting->key, item->key.data, item->key.size) < 0)
			return error_errno(err, ENOMEM, "cannot export");
	}
	counting->is_served |= context_rank(bytes_of(counting->reader), item->switches) > 0;
	text_format(counting->switches, sizeof counting->switches, "%.*s", (int)item->switches.size,
		    item->switches.size ? (const char *)item->switches.data : "");
	return 0;
}

int left_out_count(struct left_out *left_out, const struct scope *scope, const struct sources *seeds, const char *file,
		   struct error *err)
{
	struct counting counting = { .reader = scope->context.switches,
				     .left_out = left_out,
				     .before = left_out->find_records };
	/* The export itself has named any damage. */
	const struct view_visitor visitor = { .begin = begin, .item = add_item, .context = &counting };
	struct view_request request = { .store = &scope->store,
					.seeds = seeds->seeds,
					.seed_count = seeds->seed_count,
					.shelf = scope_shelf(scope, file),
					.scratch = &scope->scratch,
					.deadline = CLOCK_NEVER };
	const int result = view_read(&request, &visitor, err);

	end_key(&counting);
	buffer_free(&counting.key);
	return result;
}
