#include "miopen/context.h"

#include "miopen/variables.h"
#include "protocol/hello.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define MODE_NAME "MIOPEN_FIND_MODE"
#define DETERMINISTIC_WORD "MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC=1"
#define NO_SYSTEM_WORD "system=none"
#define NO_SHIM_WORD "shim=off"
/* In the id of a build with `code`: between the library's digits and a hash of that. */
#define CODE_SEPARATOR "00c0de00"

enum {
	LIBRARY_DIGITS = 40,
	CODE_DIGITS = sizeof CODE_SEPARATOR - 1 + 16
};

enum effect {
	NONE,
	SEARCH,
	CODE
};

/* What each variable does. The first row that fits counts, and a final '*' stands for any ending. */
static const struct {
	const char *name;
	enum effect effect;
	const char *usual; /* the value that MIOpen takes when it is unset */
} table[] = {
	{ "HIPRTC_COMPILE_OPTIONS_APPEND", CODE, "" },
	{ "HIPRTC_LINK_OPTIONS_APPEND", CODE, "" },
	{ "AMD_COMGR_DRIVER_OPTIONS_APPEND", CODE, "" },
	{ "MIOPEN_DEVICE_ARCH", CODE, "" },
	{ "MIOPEN_EXPERIMENTAL_GCN_ASM_PATH", CODE, "" },
	{ "MIOPEN_DEBUG_OPENCL_WAVE64_NOWGP", CODE, "0" },
	{ "MIOPEN_DEBUG_OPENCL_ENFORCE_CODE_OBJECT_*", CODE, "0" },
	{ "MIOPEN_DEBUG_SRAM_EDC_DISABLED", CODE, "0" },

	/* These only log, keep temporaries or choose how databases are used. */
	{ "MIOPEN_DEBUG_COMGR_LOG_*", NONE, "" },
	{ "MIOPEN_DEBUG_LOGGING_*", NONE, "" },
	{ "MIOPEN_DEBUG_HIP_VERBOSE", NONE, "" },
	{ "MIOPEN_DEBUG_HIP_DUMP", NONE, "" },
	{ "MIOPEN_DEBUG_SAVE_TEMP_DIR", NONE, "" },
	{ "MIOPEN_DEBUG_EXIT_STATUS_TEMP_DIR", NONE, "" },
	{ "MIOPEN_DEBUG_DISABLE_SQL_WAL", NONE, "" },
	{ "MIOPEN_DEBUG_DISABLE_FIND_DB", NONE, "" },
	{ "MIOPEN_DEBUG_DISABLE_USER_DB", NONE, "" },
	/* add_circumstances() deals with this one, the find mode and MIOPEN_FIND_ENFORCE. */
	{ "MIOPEN_DEBUG_DISABLE_SYSTEM_DB", NONE, "" },

	{ "MIOPEN_DEBUG_CONV_DIRECT", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONV_FFT", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONV_GEMM", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONV_WINOGRAD", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONV_IMMED_FALLBACK", SEARCH, "1" },
	{ "MIOPEN_DEBUG_GCN_ASM_KERNELS", SEARCH, "1" },
	{ "MIOPEN_DEBUG_HIP_KERNELS", SEARCH, "1" },
	{ "MIOPEN_DEBUG_OPENCL_CONVOLUTIONS", SEARCH, "1" },
	{ "MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC", SEARCH, "0" },
	{ "MIOPEN_DEBUG_FORCE_IMMED_MODE_FALLBACK", SEARCH, "0" },
	{ "MIOPEN_DEBUG_COMPILE_ONLY", SEARCH, "0" },
	{ "MIOPEN_DEBUG_*", SEARCH, "" },
	{ "MIOPEN_FIND_MODE_FUSION", SEARCH, "FAST" },
	{ "MIOPEN_FIND_CONV_INSUFFICIENT_WORKSPACE_ALLOW_FINDDB_UPDATE", SEARCH, "0" },
	{ "MIOPEN_SEARCH_CUTOFF", SEARCH, "0" },
	{ "MIOPEN_NAIVE_TIMEOUT*", SEARCH, "" },
	{ "MIOPEN_CONV_DIRECT_MAX_SIZE", SEARCH, "0" },
	{ "MIOPEN_GEMM_ENFORCE_BACKEND", SEARCH, "0" },
	{ "MIOPEN_TUNING_*", SEARCH, "" },

	/* Attribute 0 picks another implementation of FP16, and is -1 unless set. */
	{ CALL_ATTRIBUTE ".0", SEARCH, "4294967295" },
	{ CALL_ATTRIBUTE ".*", SEARCH, "0" },
	{ CALL_FIND_MODE, SEARCH, "" },
	{ CALL_TUNING_POLICY, SEARCH, "1" },
	{ CALL_WORKSPACE_LIMIT, SEARCH, "" },
};

enum find_mode {
	MODE_NORMAL = 1,
	MODE_FAST,
	MODE_HYBRID,
	MODE_DEFAULT = 5,
	MODES = 8
};

static const char *const mode_names[MODES] = { "", "NORMAL",	     "FAST",	     "HYBRID",
					       "", "DYNAMIC_HYBRID", "TRUST_VERIFY", "TRUST_VERIFY_FULL" };

/* The words that were gathered. Without memory for them, a word that matches no other process is safer than none. */
struct gathered {
	struct names code, all;
	bool failed;
};

static void gathered_free(struct gathered *gathered)
{
	names_free(&gathered->code);
	names_free(&gathered->all);
}

/* MIOpen takes a name in any letter case, or its number. */
static unsigned number_of(const char *value, const char *const *names, unsigned count)
{
	uint64_t number;

	if (!value || !*value)
		return 0;
	for (unsigned i = 1; i < count; i++)
		if (!strcasecmp(value, names[i]) || (*names[i] && text_to_number(value, &number) && number == i))
			return i;
	return 0;
}

static const char *normalize(const char *value)
{
	static const char *const on_words[] = { "yes", "on", "true", "enable", "enabled" };

	for (size_t i = 0; i < COUNT_OF(on_words); i++)
		if (!strcasecmp(value, on_words[i]))
			return "1";
	return variables_is_on(value) ? value : "0";
}

/* Escapes what would make one word look like two, or could not be printed. */
static void add_word(struct gathered *gathered, enum effect effect, struct bytes name, const char *value)
{
	cleanup_free char *word = malloc(3 * (name.size + strlen(value)) + 2);
	char *at = word;

	for (size_t i = 0; word && (i <= name.size || value[i - name.size - 1]); i++) {
		const uint8_t byte = i < name.size ? name.data[i] : i == name.size ? '=' : value[i - name.size - 1];

		if (byte > ' ' && byte < 0x7f && byte != '%') {
			*at++ = (char)byte;
			*at = '\0';
		} else {
			*at = '%';
			text_hex(at + 1, &byte, 1);
			at += 3;
		}
	}
	gathered->failed |= !word || names_add_once(&gathered->all, word) < 0 ||
			    (effect == CODE && names_add_once(&gathered->code, word) < 0);
}

static void add_plain(struct gathered *gathered, const char *word)
{
	gathered->failed |= names_add_once(&gathered->all, word) < 0;
}

static bool fits(const char *pattern, struct bytes name)
{
	const size_t size = strcspn(pattern, "*");

	return (pattern[size] ? name.size >= size : name.size == size) && !memcmp(name.data, pattern, size);
}

/* Of a variable the first value counts; of a call, each. */
static bool counts(struct bytes words, const char *word, struct bytes name)
{
	const char *other;

	while (!text_starts_with(word, "miopen") && (other = variables_next(&words)) != word)
		if (!strncmp(other, word, name.size + 1))
			return false;
	return true;
}

static void add_variable(struct gathered *gathered, struct bytes words, const char *word, unsigned mode)
{
	const struct bytes name = { (const uint8_t *)word, strcspn(word, "=") };
	size_t row = 0;

	while (row < COUNT_OF(table) && !fits(table[row].name, name))
		row++;
	if (row == COUNT_OF(table) || table[row].effect == NONE || !word[name.size] || !word[name.size + 1] ||
	    !counts(words, word, name))
		return;
	const char *value = normalize(word + name.size + 1);

	if (!strcmp(word, CALL_ATTRIBUTE ".1=1"))
		add_plain(gathered, DETERMINISTIC_WORD);
	else if (strcasecmp(value, table[row].usual) &&
		 !(fits(CALL_FIND_MODE, name) && number_of(value, mode_names, MODES) == mode))
		add_word(gathered, table[row].effect, name, value);
}

static void add_circumstances(struct gathered *gathered, struct bytes words, unsigned mode,
			      struct circumstances circumstances)
{
	/* FAST makes no record, and NORMAL asks no system database. */
	if (mode != MODE_DEFAULT && mode != MODE_FAST)
		add_word(gathered, SEARCH, bytes_of(MODE_NAME), mode_names[mode]);
	if (mode != MODE_NORMAL && (!circumstances.has_system_find_db ||
				    variables_is_on(variables_get(words, "MIOPEN_DEBUG_DISABLE_SYSTEM_DB"))))
		add_plain(gathered, NO_SYSTEM_WORD);
	if (circumstances.without_shim)
		add_plain(gathered, NO_SHIM_WORD);
}

static void join(struct names *words, char *text, size_t size)
{
	const size_t hash_size = sizeof " #0123456789abcdef";
	size_t total = 0;
	uint64_t hash = 0;
	bool cut = false;

	names_sort(words);
	array_for_each(word, words) {
		total += strlen(*word) + 1;
		hash = XXH64(*word, strlen(*word), hash);
	}
	*text = '\0';
	array_for_each(word, words) {
		cut |= total > size && strlen(text) + 1 + strlen(*word) + hash_size > size;
		if (!cut)
			text_append(text, size, "%s%s", *text ? " " : "", *word);
	}
	if (cut)
		text_append(text, size, "%s#%016" PRIx64, *text ? " " : "", hash);
}

void context_of(struct context *context, struct bytes words, struct circumstances circumstances)
{
	static const char *const enforced[] = { "", "NONE", "DB_UPDATE", "SEARCH", "SEARCH_DB_UPDATE", "DB_CLEAN" };
	cleanup(gathered_free) struct gathered gathered = { .failed = false };
	const unsigned named = number_of(variables_get(words, MODE_NAME), mode_names, MODES);
	const char *word;

	*context = (struct context){ .forced = number_of(variables_get(words, "MIOPEN_FIND_ENFORCE"), enforced,
							 COUNT_OF(enforced)) > 1 };
	const unsigned mode = context->forced ? MODE_NORMAL : named ? named : MODE_DEFAULT;

	for (struct bytes rest = words; (word = variables_next(&rest));)
		add_variable(&gathered, words, word, mode);
	add_circumstances(&gathered, words, mode, circumstances);
	join(&gathered.code, context->code, sizeof context->code);
	join(&gathered.all, context->switches, sizeof context->switches);
	if (gathered.failed) {
		text_format(context->code, sizeof context->code, "#%016" PRIx64,
			    (uint64_t)XXH64(words.data, words.size, 0));
		text_copy(context->switches, sizeof context->switches, context->code);
	}
}

/* Switches, taken apart. */
struct search {
	unsigned thoroughness; /* 1 to 3 for the modes that are ordered; the others count among the rest */
	bool no_system;
	bool only_narrows; /* each of the rest takes solvers away, and MIOpen checks a record's solvers again */
	struct bytes rest[SWITCHES_SIZE / 4];
	size_t rest_count;
};

static void take_apart(struct search *search, struct bytes switches)
{
	search->thoroughness = 1;
	search->no_system = false;
	search->only_narrows = true;
	search->rest_count = 0;
	while (switches.size && search->rest_count < COUNT_OF(search->rest)) {
		const uint8_t *space = memchr(switches.data, ' ', switches.size);
		const struct bytes word = { switches.data, space ? (size_t)(space - switches.data) : switches.size };

		switches = (struct bytes){ word.data + word.size + !!space, switches.size - word.size - !!space };
		if (bytes_equal(word, bytes_of(MODE_NAME "=NORMAL"))) {
			search->thoroughness = 3;
		} else if (bytes_equal(word, bytes_of(MODE_NAME "=HYBRID"))) {
			search->thoroughness = 2;
		} else if (bytes_equal(word, bytes_of(NO_SYSTEM_WORD))) {
			search->no_system = true;
		} else {
			search->rest[search->rest_count++] = word;
			search->only_narrows &=
				(fits("MIOPEN_DEBUG_*", word) && !memcmp(word.data + word.size - 2, "=0", 2)) ||
				bytes_equal(word, bytes_of(DETERMINISTIC_WORD)) ||
				bytes_equal(word, bytes_of(NO_SHIM_WORD));
		}
	}
}

unsigned context_rank(struct bytes reader, struct bytes made)
{
	struct search wanted, had;

	take_apart(&wanted, reader);
	take_apart(&had, made);
	bool same = wanted.rest_count == had.rest_count;

	for (size_t i = 0; same && i < had.rest_count; i++)
		same = bytes_equal(wanted.rest[i], had.rest[i]);
	if (had.thoroughness < wanted.thoroughness || (had.no_system && !wanted.no_system) ||
	    (!same && (had.rest_count || !wanted.only_narrows)))
		return 0;
	return 4 * had.thoroughness + 2 * same + (had.no_system == wanted.no_system);
}

struct build context_kernel_build(const struct build *library, const struct context *context)
{
	struct build build = *library;

	text_copy(build.code, sizeof build.code, context->code);
	if (*build.code)
		text_format(
			build.id, sizeof build.id, "%.*s" CODE_SEPARATOR "%016" PRIx64, LIBRARY_DIGITS, library->id,
			(uint64_t)XXH64(build.code, strlen(build.code), XXH64(library->id, strlen(library->id), 0)));
	return build;
}

struct build context_build_for(const struct context *context, enum file_kind kind, const struct build *library)
{
	return kind_traits(kind)->holds_kernels ? context_kernel_build(library, context) : *library;
}

const char *context_switches_for(const struct context *context, enum file_kind kind)
{
	return kind_traits(kind)->has_switches ? context->switches : "";
}

size_t context_library_digits(const char *id)
{
	const size_t length = strlen(id);

	return length > CODE_DIGITS && text_starts_with(id + length - CODE_DIGITS, CODE_SEPARATOR)
		       ? length - CODE_DIGITS
		       : length;
}

bool context_is_of_library(const char *id, const char *library_id)
{
	const size_t digits = context_library_digits(id);

	return !strncmp(id, library_id, digits) && (!library_id[digits] || (id[digits] && digits == LIBRARY_DIGITS));
}
