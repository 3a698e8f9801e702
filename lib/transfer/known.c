#include "transfer/known.h"

#include "miopen/kinds.h"

#define SEEN_KIND "seen"

int known_read(struct known *known, const struct process *process, const char *file, struct error *err)
{
	if (baseline_read(&known->given, &process->known, process_flat_name(GIVEN_KIND, file).text, err) < 0 &&
	    err->code != ENOENT)
		return -1;
	if (baseline_read(&known->seen, &process->known, process_flat_name(SEEN_KIND, file).text, err) < 0 &&
	    err->code != ENOENT)
		return -1;
	return 0;
}

const struct baseline_item *known_find(const struct known *known, struct bytes key)
{
	const struct digest digest = entry_digest(key, (struct bytes){ 0 });
	const struct baseline_item *seen = baseline_find(&known->seen, digest);

	return seen ? seen : baseline_find(&known->given, digest);
}

bool known_is_news(const struct baseline_item *item, enum file_kind kind, const struct record *record)
{
	return !item || item->state == BASELINE_ABSENT || record_changed(kind, record, item->summary);
}

int known_add(struct known *known, enum file_kind kind, const struct record *record, uint64_t generation,
	      enum baseline_state state, struct error *err)
{
	return baseline_add(&known->seen,
			    &(struct baseline_item){ .digest = entry_digest(record->key, (struct bytes){ 0 }),
						     .generation = generation,
						     .summary = record_summarize(kind, record),
						     .state = state },
			    err);
}

int known_write(struct known *known, const struct process *process, const char *file, struct error *err)
{
	return baseline_write(&known->seen, &process->known, process_flat_name(SEEN_KIND, file).text, err);
}

void known_free(struct known *known)
{
	baseline_free(&known->given);
	baseline_free(&known->seen);
}
