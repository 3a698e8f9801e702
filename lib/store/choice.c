#include "store/choice.h"

#include "miopen/context.h"

#include <errno.h>

struct choice choice_for(enum file_kind kind, const char *switches, choice_visitor *give, void *context)
{
	return (struct choice){ .switches = kind_traits(kind)->has_switches ? switches : NULL,
				.give = give,
				.context = context };
}

int choice_end(struct choice *choice, struct error *err)
{
	if (!choice->key.size)
		return 0;
	const struct view_item item = { .key = buffer_bytes(&choice->key),
					.switches = bytes_of(choice->switches),
					.served = choice->rank ? &choice->best : NULL,
					.generation = choice->generation };

	choice->key.size = choice->generation = choice->rank = 0;
	return choice->give(choice->context, &item, err);
}

static int hold(struct choice *choice, const struct entry *entry)
{
	struct buffer *bytes = &choice->best_bytes;

	bytes->size = 0;
	if (buffer_join(bytes, entry->record.value, entry->switches) < 0)
		return -1;
	choice->best = *entry;
	choice->best.record.key = buffer_bytes(&choice->key);
	choice->best.record.value.data = bytes->data;
	choice->best.switches.data = bytes->data + entry->record.value.size;
	return 0;
}

int choice_add(struct choice *choice, const struct entry *entry, uint64_t generation, struct error *err)
{
	const struct bytes key = entry->record.key;

	if (!choice->switches)
		return choice->give(choice->context,
				    &(struct view_item){ .key = key,
							 .switches = entry->switches,
							 .served = entry->tombstone ? NULL : entry,
							 .generation = generation },
				    err);
	const unsigned rank = context_rank(bytes_of(choice->switches), entry->switches);

	if (!bytes_equal(key, buffer_bytes(&choice->key)) && choice_end(choice, err) < 0)
		return -1;
	if (!rank && !entry->tombstone) {
		choice->unsuited++;
		choice->unsuited_switches.size = 0;
		buffer_append(&choice->unsuited_switches, entry->switches.data, entry->switches.size);
	}
	if (!rank)
		return 0;
	if (bytes_equal(entry->switches, bytes_of(choice->switches)))
		choice->generation = generation;
	const bool is_better = !entry->tombstone && rank > choice->rank;

	if ((!choice->key.size && buffer_append(&choice->key, key.data, key.size) < 0) ||
	    (is_better && hold(choice, entry) < 0))
		return error_errno(err, ENOMEM, "cannot read find records");
	choice->rank = is_better ? rank : choice->rank;
	return 0;
}

void choice_free(struct choice *choice)
{
	buffer_free(&choice->key);
	buffer_free(&choice->best_bytes);
	buffer_free(&choice->unsuited_switches);
}
