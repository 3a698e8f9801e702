#include "miopen/variables.h"

#include <inttypes.h>
#include <strings.h>
#include <xxhash.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define SWITCH_PREFIX "MIOPEN_DEBUG_"

/* What only logs, keeps temporaries or chooses how databases are used. A final '_' stands for any ending. */
static const char *const harmless[] = {
	"COMGR_LOG_",	   "LOGGING_",	      "SAVE_TEMP_DIR",	 "EXIT_STATUS_TEMP_DIR",
	"DISABLE_SQL_WAL", "DISABLE_FIND_DB", "DISABLE_USER_DB", "DISABLE_SYSTEM_DB",
};

static const char *const on_words[] = { "1", "yes", "on", "true", "enable", "enabled" };

/* Gives the next string, or NULL. A last one that has no end is left out. */
static const char *next_variable(struct bytes *rest)
{
	const uint8_t *start = rest->data, *end = rest->size ? memchr(start, '\0', rest->size) : NULL;

	if (!end)
		return NULL;
	*rest = (struct bytes){ end + 1, rest->size - (size_t)(end + 1 - start) };
	return (const char *)start;
}

const char *variables_get(struct bytes environment, const char *name)
{
	const size_t size = strlen(name);

	for (const char *variable; (variable = next_variable(&environment));)
		if (!strncmp(variable, name, size) && variable[size] == '=')
			return variable + size + 1;
	return NULL;
}

static bool is_among(const char *value, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcasecmp(value, words[i]))
			return true;
	return false;
}

static bool is_switch(const char *variable)
{
	if (!text_starts_with(variable, SWITCH_PREFIX) || !strchr(variable, '='))
		return false;
	variable += strlen(SWITCH_PREFIX);
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		if (text_starts_with(variable, harmless[i]) &&
		    (text_ends_with(harmless[i], "_") || variable[strlen(harmless[i])] == '='))
			return false;
	return true;
}

static struct bytes name_of(const char *variable)
{
	return (struct bytes){ (const uint8_t *)variable, strcspn(variable, "=") };
}

/* Of two variables of one name, the earlier comes first. */
static int compare_variables(const void *a, const void *b)
{
	const char *first = *(const char *const *)a, *second = *(const char *const *)b;
	const int order = bytes_compare(name_of(first), name_of(second));

	return order ? order : (first > second) - (first < second);
}

/* Escapes what would make one word look like two, or could not be printed. */
static int append_escaped(struct buffer *words, struct bytes text)
{
	for (size_t i = 0; i < text.size; i++) {
		const uint8_t byte = text.data[i];
		char escape[4] = "%";

		text_hex(escape + 1, &byte, 1);
		if (byte > ' ' && byte < 0x7f && byte != '%' ? buffer_append(words, &byte, 1) < 0
							     : buffer_append(words, escape, 3) < 0)
			return -1;
	}
	return 0;
}

static int append_word(struct buffer *words, const char *variable)
{
	const struct bytes name = name_of(variable);
	const char *value = variable + name.size + 1;

	if (!value[0])
		return 0;
	if (!variables_is_on(value))
		value = "0";
	else if (is_among(value, on_words, COUNT_OF(on_words)))
		value = "1";
	if ((words->size && buffer_append(words, " ", 1) < 0) || append_escaped(words, name) < 0 ||
	    buffer_append(words, "=", 1) < 0)
		return -1;
	return append_escaped(words, bytes_of(value));
}

static int collect_words(struct bytes environment, struct buffer *words)
{
	ARRAY(const char *) found = { 0 };
	int result = 0;

	for (const char *variable; !result && (variable = next_variable(&environment));) {
		if (!is_switch(variable))
			continue;
		const char **item = array_add(&found);
		if (item)
			*item = variable;
		else
			result = -1;
	}
	if (found.count)
		qsort(found.items, found.count, sizeof *found.items, compare_variables);
	for (size_t i = 0; !result && i < found.count; i++)
		if (!i || !bytes_equal(name_of(found.items[i - 1]), name_of(found.items[i])))
			result = append_word(words, found.items[i]);
	free(found.items);
	return result;
}

void variables_switches(struct bytes environment, char switches[SWITCHES_SIZE])
{
	cleanup(buffer_free) struct buffer words = { 0 };
	const size_t hash_size = sizeof " #0123456789abcdef";

	/* Without memory, a word that matches no other process is safer than none. */
	if (collect_words(environment, &words) < 0) {
		text_format(switches, SWITCHES_SIZE, "#%016" PRIx64,
			    (uint64_t)XXH64(environment.data, environment.size, 0));
	} else if (words.size < SWITCHES_SIZE) {
		text_format(switches, SWITCHES_SIZE, "%.*s", (int)words.size, words.size ? (char *)words.data : "");
	} else {
		const uint8_t *space = memrchr(words.data, ' ', SWITCHES_SIZE - hash_size + 1);

		text_format(switches, SWITCHES_SIZE, "%.*s#%016" PRIx64, space ? (int)(space + 1 - words.data) : 0,
			    (char *)words.data, (uint64_t)XXH64(words.data, words.size, 0));
	}
}

int variables_own(struct buffer *environment)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (buffer_append(environment, *variable, strlen(*variable) + 1) < 0)
			return -1;
	return 0;
}
