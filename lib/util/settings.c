#include "util/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "build_config.h"
#include "util/text.h"

enum type {
	TYPE_CHOICE,
	TYPE_DURATION,
	TYPE_SIZE,
	TYPE_NAME,
	TYPE_TEXT,
	TYPE_TEMPLATE,
	TYPE_TEMPLATES,
	TYPE_PATH
};

struct key_info {
	const char *name;
	enum type type;
	size_t offset, size;
	const char *fallback;
	const char *const *choices; /* by value, ended by NULL; "" is a value that may not be chosen */
	uint64_t least, most;
};

struct unit {
	const char *spellings;
	uint64_t factor;
};

static const char *const modes[] = { "off", "isolate", "readonly", "strict", "persist", NULL };
static const char *const default_modes[] = { "off", "isolate", "readonly", "", "persist", NULL };
static const char *const reports[] = { "quiet", "summary", "verbose", NULL };

static const char *const shares[] = { "none", "node", "all", NULL };
static const char *const on_or_off[] = { "off", "on", NULL };

static const struct unit durations[] = {
	{ "  s sec secs second seconds ", 1 }, { " m min mins minute minutes ", 60 },
	{ " h hr hour hours ", 3600 },	       { " d day days ", 86400 },
	{ " w week weeks ", 604800 },	       { NULL, 0 },
};
static const struct unit sizes[] = {
	{ "  b ", 1 },
	{ " k kb ki kib ", 1ull << 10 },
	{ " m mb mi mib ", 1ull << 20 },
	{ " g gb gi gib ", 1ull << 30 },
	{ " t tb ti tib ", 1ull << 40 },
	{ NULL, 0 },
};

#define FIELD(field) .offset = offsetof(struct settings, field), .size = sizeof(((struct settings *)0)->field)

static const struct key_info keys[KEY_COUNT] = {
	[KEY_MODE] = { "mode", TYPE_CHOICE, FIELD(mode), .fallback = "off", .choices = modes },
	[KEY_STORE] = { "store", TYPE_TEMPLATES, FIELD(store), .fallback = "%h/.cache/miopen-cache" },
	[KEY_NAME] = { "name", TYPE_NAME, FIELD(name), .fallback = "default" },
	[KEY_SEED] = { "seed", TYPE_TEMPLATES, FIELD(seed), .fallback = "" },
	[KEY_SYSDB] = { "sysdb", TYPE_TEMPLATE, FIELD(sysdb), .fallback = "" },
	[KEY_LIBRARY] = { "library", TYPE_TEMPLATE, FIELD(library), .fallback = "" },
	[KEY_CHECKPOINT] = { "checkpoint", TYPE_DURATION, FIELD(checkpoint), .fallback = "300", .most = 31536000 },
	[KEY_REPORT] = { "report", TYPE_CHOICE, FIELD(report), .fallback = "summary", .choices = reports },
	[KEY_SHARE] = { "share", TYPE_CHOICE, FIELD(share), .fallback = "all", .choices = shares },
	[KEY_SHIM] = { "shim", TYPE_CHOICE, FIELD(shim), .fallback = "on", .choices = on_or_off },
	[KEY_DEFAULT] = { "default", TYPE_CHOICE, FIELD(default_mode), .fallback = "off", .choices = default_modes },
	[KEY_DEVICE] = { "device", TYPE_PATH, FIELD(device), .fallback = "/dev/kfd" },
	[KEY_ACCOUNT_SUFFIX] = { "account_suffix", TYPE_TEXT, FIELD(account_suffix), .fallback = "" },
	[KEY_LOCAL] = { "local", TYPE_TEMPLATES, FIELD(local), .fallback = "/tmp" },
	[KEY_DEADLINE] = { "deadline", TYPE_DURATION, FIELD(deadline), .fallback = "15", .least = 1, .most = 20 },
	[KEY_MAX_STAGE] = { "max_stage", TYPE_SIZE, FIELD(max_stage), .fallback = "4G" },
	[KEY_MAX_STORE] = { "max_store", TYPE_SIZE, FIELD(max_store), .fallback = "10G" },
	[KEY_HELPER] = { "helper", TYPE_PATH, FIELD(helper), .fallback = BUILD_HELPER },
	[KEY_CONFIG] = { "config", TYPE_PATH, FIELD(config), .fallback = BUILD_CONFIG },
};

static bool is_number(const struct key_info *info)
{
	return info->type <= TYPE_SIZE;
}

/* "a, b or c", leaving out empty names. */
static void list_choices(char *list, size_t size, const char *const *choices)
{
	*list = '\0';
	for (; *choices; choices++)
		if (**choices)
			text_append(list, size, "%s%s", !*list ? "" : choices[1] ? ", " : " or ", *choices);
}

/* Digits with an optional fraction, then one of the units. strtod() would follow the locale. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *result)
{
	double value = 0, scale = 1;
	bool fraction = false;
	char word[16];

	if (!isdigit((unsigned char)*text))
		return false;
	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		value = value * 10 + (*text - '0');
		scale *= fraction ? 10 : 1;
	}
	text += strspn(text, " \t");
	if (strchr(text, ' ') || !text_format(word, sizeof word, " %s ", text))
		return false;
	for (; units->spellings; units++) {
		const double total = value / scale * (double)units->factor;

		if (strcasestr(units->spellings, word) && total < 1e18) {
			*result = (uint64_t)total;
			return *result || total <= 0;
		}
	}
	return false;
}

bool settings_parse_duration(const char *text, uint64_t *seconds)
{
	return parse_quantity(text, durations, seconds);
}

static int parse_choice(const struct key_info *info, const char *value, uint64_t *number, struct error *err)
{
	char list[128];

	for (*number = 0; info->choices[*number]; ++*number)
		if (!strcasecmp(value, info->choices[*number]))
			return 0;
	list_choices(list, sizeof list, info->choices);
	if (info == &keys[KEY_MODE])
		return error_set(err, EINVAL, "unknown mode \"%.100s\"; use %s", value, list);
	return error_set(err, EINVAL, "%s cannot be \"%.100s\"; use %s", info->name, value, list);
}

static int parse_number(const struct key_info *info, const char *value, uint64_t *number, struct error *err)
{
	if (info->type == TYPE_CHOICE)
		return parse_choice(info, value, number, err);
	if (info->type == TYPE_SIZE && !parse_quantity(value, sizes, number))
		return error_set(err, EINVAL, "%s cannot be \"%.100s\"; give a size such as 500M or 4G", info->name,
				 value);
	if (info->type == TYPE_DURATION &&
	    (!settings_parse_duration(value, number) || *number < info->least || *number > info->most))
		return error_set(
			err, EINVAL, "%s cannot be \"%.100s\"; give %" PRIu64 " to %" PRIu64 " seconds, such as %s%s",
			info->name, value, info->least, info->most, info->fallback, info->most > 300 ? " or 5m" : "");
	return 0;
}

static const char *fault_in_template(const char *value)
{
	if (!value[strspn(value, ": ")])
		return "it names no path";
	for (const char *at = value; *at; at++) {
		const bool starts = at == value || at[-1] == ':';

		if (*at == '%' && (!*++at || !strchr("aughpj%", *at)))
			return "use %a (account), %u (user), %g (group), %h (home), %p (partition), %j (job) or %%";
		if (starts && *at == '~' && !strchr("/:", at[1]))
			return "~USER is not expanded; write the path out";
		if (starts && *at == '$')
			return "variables are not expanded; use %h (home), %u (user) or %a (account)";
	}
	return NULL;
}

static const char *fault_in_text(const struct key_info *info, const char *value)
{
	if (strlen(value) >= info->size)
		return info->size == PATH_MAX ? "it is longer than a path may be" : "it is longer than 64 bytes";
	for (const char *at = value; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			return "it has a control character";
	if (info->type == TYPE_NAME && (*value == '.' || strchr(value, '/')))
		return "a name has no \"/\" and does not start with a dot";
	if (info->type == TYPE_PATH && *value != '/')
		return "give an absolute path";
	if (*value && (info->type == TYPE_TEMPLATE || info->type == TYPE_TEMPLATES))
		return fault_in_template(value);
	return NULL;
}

int settings_set(struct settings *settings, enum key key, const char *value, enum source source,
		 const struct settings *base, struct error *err)
{
	const struct key_info *info = &keys[key];
	char *field = (char *)settings + info->offset;

	if (!*value && base) {
		memmove(field, (const char *)base + info->offset, info->size);
		settings->source[key] = base->source[key];
		return 0;
	}
	if (!*value) {
		value = info->fallback;
		source = FROM_DEFAULT;
	}
	if (is_number(info)) {
		uint64_t number = 0;

		if (parse_number(info, value, &number, err) < 0)
			return -1;
		memcpy(field, &number, sizeof number);
	} else {
		const char *fault = fault_in_text(info, value);

		if (fault)
			return error_set(err, EINVAL, "%s cannot be \"%.200s\": %s", info->name, value, fault);
		text_copy(field, info->size, value);
	}
	settings->source[key] = source;
	return 0;
}

void settings_init(struct settings *settings)
{
	struct error err;

	memset(settings, 0, sizeof *settings);
	for (enum key key = 0; key < KEY_COUNT; key++)
		settings_set(settings, key, "", FROM_DEFAULT, NULL, &err);
}

void settings_format(const struct settings *settings, enum key key, char value[PATH_MAX])
{
	const struct key_info *info = &keys[key];
	const char *field = (const char *)settings + info->offset;
	uint64_t number;

	memcpy(&number, field, sizeof number);
	if (info->type == TYPE_CHOICE)
		text_copy(value, PATH_MAX, info->choices[number]);
	else if (is_number(info))
		text_format(value, PATH_MAX, "%" PRIu64, number);
	else
		text_copy(value, PATH_MAX, field);
}

const char *settings_key_name(enum key key)
{
	return keys[key].name;
}

const char *settings_mode_name(uint64_t mode)
{
	return modes[mode];
}

static bool names_key(const char *name, const char *key)
{
	for (; *name && (*name == '-' ? '_' : tolower((unsigned char)*name)) == *key; name++)
		key++;
	return !*name && !*key;
}

int settings_find_key(const char *name, enum key end, enum key *key, struct error *err)
{
	const char *valid[KEY_COUNT + 1] = { NULL }, *nearest = keys[KEY_STORE].name;
	char list[256];

	for (*key = 0; *key < KEY_COUNT; ++*key)
		if (names_key(name, keys[*key].name))
			break;
	if (*key < end)
		return 0;

	for (enum key other = KEY_STORE; other < end; other++) {
		valid[other - KEY_STORE] = keys[other].name;
		if (text_distance(name, keys[other].name) < text_distance(name, nearest))
			nearest = keys[other].name;
	}
	list_choices(list, sizeof list, valid);
	if (*key < KEY_COUNT)
		return error_set(err, EPERM, "only the site can set %s; use %s", keys[*key].name, list);
	return error_set(err, EINVAL, "unknown key \"%.100s\" (did you mean %s?); use %s", name, nearest, list);
}

int settings_check(const struct settings *settings, struct error *err)
{
	if (*settings->sysdb && !*settings->library)
		return error_set(err, EINVAL,
				 "sysdb needs library, as a .kdb names no build; add library=PATH of its libMIOpen");
	return 0;
}
