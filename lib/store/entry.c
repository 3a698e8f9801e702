#include "store/entry.h"

#include <xxhash.h>

#include "util/number.h"

struct digest entry_digest(struct bytes key, struct bytes switches)
{
	const uint64_t seed = switches.size ? XXH3_64bits(switches.data, switches.size) : 0;
	XXH128_canonical_t canonical;
	struct digest digest;

	XXH128_canonicalFromHash(&canonical, XXH3_128bits_withSeed(key.data, key.size, seed));
	memcpy(digest.bytes, canonical.digest, sizeof digest.bytes);
	return digest;
}

int entry_compare(const struct entry *a, const struct entry *b)
{
	const int order = bytes_compare(a->record.key, b->record.key);

	return order ? order : bytes_compare(a->switches, b->switches);
}

int entry_compare_origins(const struct origin *a, const struct origin *b)
{
	if (a->time != b->time)
		return ORDER(a->time, b->time);
	return a->job != b->job ? ORDER(a->job, b->job) : ORDER(a->uid, b->uid);
}

int entry_rank(enum file_kind kind, const struct entry *a, const struct entry *b)
{
	double (*const best_time)(struct bytes value) = kind_traits(kind)->best_time;

	if (a->generation != b->generation)
		return ORDER(a->generation, b->generation);
	if (a->tombstone != b->tombstone)
		return ORDER(a->tombstone, b->tombstone);

	const int order = bytes_compare(a->record.value, b->record.value);
	if (!order)
		return entry_compare_origins(&b->origin, &a->origin);
	if (best_time) {
		const double a_time = best_time(a->record.value), b_time = best_time(b->record.value);

		if (a_time != b_time)
			return ORDER(b_time, a_time);
	}
	return order;
}
