#include "util/settings_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* One KEY=VALUE, or a bare word with no value. Both point into the text, which is changed. */
struct item {
	char *key, *value;
};

/* Editors and web pages bring in a no-break space, and quotes of their own. */
static const char *const spaces[] = { " ", "\t", "\r", "\n", "\xc2\xa0", BYTE_ORDER_MARK };
static const char *const quotes[][2] = {
	{ "\"", "\"" }, { "'", "'" }, { "\xe2\x80\x9c", "\xe2\x80\x9d" }, { "\xe2\x80\x98", "\xe2\x80\x99" }
};

static size_t space_at(const char *text)
{
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		if (text_starts_with(text, spaces[i]))
			return strlen(spaces[i]);
	return 0;
}

static char *skip_spaces(char *text)
{
	for (size_t length; (length = space_at(text));)
		text += length;
	return text;
}

/* Takes a word from `*cursor`: up to a comment, the end or one of `stops`, which it returns and moves past. */
static int take_word(char **cursor, const char *stops, char **word, struct error *err)
{
	char *start = skip_spaces(*cursor), *at = start, *end = NULL;

	if (start > *cursor && strchr(stops, ' ') && strchr(start, '=') && !strchr(stops, '='))
		at = start = *cursor; /* among arguments, "a= b=1" gives `a` no value */
	for (size_t i = 0; i < COUNT_OF(quotes) && !end; i++) {
		if (!text_starts_with(start, quotes[i][0]))
			continue;
		end = strstr(start + strlen(quotes[i][0]), quotes[i][1]);
		if (!end)
			return error_set(err, EINVAL, "the quote in %.100s is never closed", start);
		at = end + strlen(quotes[i][1]);
		if (*at != ' ' || !strchr(stops, ' '))
			at = skip_spaces(at);
		if (!strchr(stops, *at) && *at != '#')
			return error_set(err, EINVAL, "%.100s goes on after its quote; quote all of it", start);
		start += strlen(quotes[i][0]);
	}
	if (!end) {
		/* A '#' inside a word is part of it, as in a shell. */
		for (end = at; !strchr(stops, *at) && (*at != '#' || (at == end && at != start));) {
			const size_t space = space_at(at);

			at += space ? space : 1;
			end = space ? end : at;
		}
	}

	const int stop = *at == '#' ? '\0' : *at;
	*cursor = stop ? at + 1 : at + strlen(at);
	*end = '\0';
	*word = start;
	return stop;
}

/* `separator` ends an item, as the end of the text does. An empty item has an empty key and no value. */
static int take_item(char **cursor, char separator, struct item *item, struct error *err)
{
	const char stops[] = { '=', separator, '\0' };
	const int stop = take_word(cursor, stops, &item->key, err);

	item->value = NULL;
	if (stop == '=' && take_word(cursor, stops + 1, &item->value, err) < 0)
		return -1;
	return stop < 0 ? -1 : 0;
}

/* Some launchers leave on the quotes that were put around the whole value. */
static char *unquote_whole(char *text)
{
	char *start = skip_spaces(text);
	char *end = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;

	if (!end || *skip_spaces(end + 1))
		return text;
	*end = '\0';
	return start + 1;
}

int settings_apply_option(struct settings *settings, const char *option, enum source source,
			  const struct settings *site, struct error *err)
{
	if (strnlen(option, SETTINGS_MAX_OPTION + 1) > SETTINGS_MAX_OPTION)
		return error_set(err, E2BIG, "the option is longer than %d bytes", SETTINGS_MAX_OPTION);

	cleanup_free char *copy = strdup(option);
	const char *mode = NULL;
	if (!copy)
		return error_errno(err, errno, "cannot read the option");
	for (char *cursor = unquote_whole(copy); *cursor;) {
		enum key key = KEY_MODE;
		struct item item;

		if (take_item(&cursor, ',', &item, err) < 0)
			return -1;
		if (!item.value && !*item.key)
			continue;
		if (!item.value && settings_find_key(item.key, KEY_FIRST_SITE, &key, err) == 0)
			return error_set(err, EINVAL, "%s needs a value; write %s=VALUE", item.key, item.key);
		if (!item.value && mode)
			return error_set(err, EINVAL, "\"%.100s\" follows the mode %s; give one mode, then KEY=VALUE",
					 item.key, mode);
		if (!item.value)
			key = KEY_MODE, item.value = item.key;
		else if (settings_find_key(item.key, KEY_FIRST_SITE, &key, err) < 0)
			return -1;
		if (settings_set(settings, key, item.value, source, site, err) < 0)
			return -1;
		mode = key == KEY_MODE ? item.value : mode;
	}
	return 0;
}

static int apply_site_item(struct settings *settings, const struct item *item, enum source source, struct error *err)
{
	enum key key;

	if (!item->value && !*item->key)
		return 0;
	if (!item->value)
		return error_set(err, EINVAL, "\"%.100s\" has no \"=\"; write KEY=VALUE", item->key);
	if (settings_find_key(item->key, KEY_COUNT, &key, err) < 0)
		return -1;
	if (key == KEY_MODE)
		return error_set(err, EINVAL, "a site sets the mode with the key default; write default=%.20s",
				 item->value);
	if (key == KEY_CONFIG && source == FROM_CONFIG)
		return error_set(err, EINVAL, "one file cannot name another; set config in plugstack.conf");
	return settings_set(settings, key, item->value, source, NULL, err);
}

int settings_apply_lines(struct settings *settings, char *text, size_t size, const char *path, struct error *err)
{
	if (size >= 2 && (text_starts_with(text, "\xff\xfe") || text_starts_with(text, "\xfe\xff")))
		return error_set(err, EILSEQ, "%s is in UTF-16; save it as UTF-8", path);
	if (strlen(text) != size)
		return error_set(err, EILSEQ, "%s is not text, as it has a NUL byte; save it as UTF-8", path);

	for (unsigned number = 1; *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");
		struct item item;

		text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end ? 1 : 0);
		*end = '\0';
		if (*skip_spaces(line) == ';')
			continue;
		if (take_item(&line, '\0', &item, err) < 0 || apply_site_item(settings, &item, FROM_CONFIG, err) < 0)
			return error_wrap(err, "%s, line %u", path, number);
	}
	return 0;
}

int settings_apply_config(struct settings *settings, struct error *err)
{
	const char *path = settings->config;
	cleanup_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	size_t size = 0;

	if (fd < 0 && errno == ENOENT && settings->source[KEY_CONFIG] == FROM_DEFAULT)
		return 0;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, errno, "cannot open the configuration %s", path);
	if (status.st_size > SETTINGS_MAX_FILE)
		return error_set(err, EFBIG, "%s is larger than %s, so it is no configuration", path,
				 text_size(SETTINGS_MAX_FILE).text);

	/* A pipe, as from a shell's <(...), does not know its size. */
	const size_t most = S_ISREG(status.st_mode) ? (size_t)status.st_size : SETTINGS_MAX_FILE;
	cleanup_free char *text = malloc(most + 1);
	if (!text)
		return error_errno(err, errno, "cannot read %s", path);
	fcntl(fd, F_SETFL, 0);
	while (size < most) {
		const ssize_t got = read(fd, text + size, most - size);

		if (got < 0 && errno != EINTR)
			return error_errno(err, errno, "cannot read %s", path);
		if (!got)
			break;
		size += got > 0 ? (size_t)got : 0;
	}
	text[size] = '\0';
	return settings_apply_lines(settings, text, size, path, err);
}

int settings_apply_arguments(struct settings *settings, int count, char *const *arguments, struct error *err)
{
	cleanup_free char *joined = calloc(1, SETTINGS_MAX_OPTION);

	if (!joined)
		return error_errno(err, errno, "cannot read the plugin's arguments");
	for (int i = 0; i < count; i++) {
		const bool glued = !i || *arguments[i] == '=' || !strcmp(arguments[i - 1], "=");

		if (!text_append(joined, SETTINGS_MAX_OPTION, "%s%s", glued ? "" : " ", arguments[i]))
			return error_set(err, E2BIG, "plugstack.conf: the arguments are longer than %d bytes",
					 SETTINGS_MAX_OPTION);
	}
	for (char *cursor = joined; *cursor;) {
		struct item item;

		if (take_item(&cursor, ' ', &item, err) < 0 ||
		    apply_site_item(settings, &item, FROM_PLUGSTACK, err) < 0)
			return error_wrap(err, "plugstack.conf");
	}
	return 0;
}
