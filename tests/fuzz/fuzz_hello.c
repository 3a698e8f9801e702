/* A hello, which a job's process can fill with anything, and the context that is made of it. An input is a byte of
 * flags, a byte of circumstances and damage, where the late words start, and the words. */
#include "store/segment.h"
#include "support/cachefile.h"
#include "transfer/process.h"
#include "util/text.h"

enum {
	HEAD_SIZE = 4
};

enum trait {
	HAS_SYSTEM = 1 << 0,
	WILD_SIZES = 1 << 1,
	WILD_BUILD = 1 << 2,
	WILD_PATHS = 1 << 3,
	REPEATED = 1 << 4, /* the words fill all of their room */
};

static void fill(void *field, size_t size, struct bytes pattern)
{
	for (size_t i = 0; pattern.size && i < size; i++)
		((uint8_t *)field)[i] = pattern.data[i % pattern.size];
}

static void make_hello(struct hello *hello, const uint8_t head[HEAD_SIZE], struct bytes words)
{
	*hello = (struct hello){ .layout = HELLO_LAYOUT, .flags = head[0], .build = "3ea5ad9c3ea5ad9c" };
	hello->size =
		head[1] & REPEATED || words.size >= HELLO_WORDS_SIZE ? HELLO_WORDS_SIZE - 1 : (uint32_t)words.size;
	hello->first_size = hello->size - get_be16(head + 2) % (hello->size + 1);
	fill(hello->words, hello->size, words);
	if (head[1] & WILD_SIZES)
		fill(&hello->first_size, 2 * sizeof hello->size, words);
	if (head[1] & WILD_BUILD)
		fill(hello->build, sizeof hello->build, words);
	if (head[1] & WILD_PATHS)
		fill(hello->library, 3 * sizeof hello->library, words);
}

static bool is_printable(const char *text)
{
	while (*text >= ' ' && *text < 0x7f)
		text++;
	return !*text;
}

static void check_context(const struct profile *profile, struct bytes any)
{
	const struct context *context = &profile->context;
	const struct bytes own = bytes_of(context->switches);
	const struct build kernels = context_kernel_build(&profile->build, context);

	require(is_printable(context->code) && is_printable(context->switches));
	require(context_rank(own, own) > 0);
	/* Switches also come from a store, which anyone may have written. */
	context_rank(own, any);
	context_rank(any, own);
	/* Records that were made with other code never serve a process that changes nothing. */
	require(!*context->code || !context_rank(bytes_of(""), own));
	require(!profile->is_known || segment_is_build_id(kernels.id));
	require(!*context->code == !strcmp(kernels.id, profile->build.id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hello hello;
	static struct profile profile;
	struct error err;

	if (size < HEAD_SIZE)
		return 0;
	const struct bytes words = { data + HEAD_SIZE, size - HEAD_SIZE };

	make_hello(&hello, data, words);
	if (process_check_hello(&hello, &err) < 0) {
		require(err.code == EBADMSG);
		return 0;
	}
	require(hello.first_size <= hello.size && hello.size < HELLO_WORDS_SIZE);
	process_profile_of(&profile, &hello, (struct circumstances){ .has_system_find_db = data[1] & HAS_SYSTEM });
	check_context(&profile, words);
	const struct trust trust = process_trust(&profile, &hello);

	require(profile.is_known || !(trust.kernels || trust.find_records || trust.perf_records));
	require(!trust.find_records || (trust.kernels && trust.perf_records));
	if (profile.is_known && !hello.flags && hello.first_size == hello.size)
		require(trust.find_records);
	return 0;
}
