#include "support/unit.h"

#include "util/settings_text.h"
#include "util/template.h"
#include "util/text.h"

static struct settings settings, site;
static struct error err;

static int option(const char *text)
{
	settings_init(&site);
	settings = site;
	return settings_apply_option(&settings, text, FROM_OPTION, &site, &err);
}

static int config(const char *text)
{
	cleanup_free char *copy = strdup(text);

	settings_init(&settings);
	return settings_apply_lines(&settings, copy, strlen(copy), "site.conf", &err);
}

static void defaults_are_those_of_the_manual(void **state)
{
	(void)state;
	settings_init(&settings);
	assert_string_equal(settings.store, "%h/.cache/miopen-cache");
	assert_string_equal(settings.name, "default");
	assert_string_equal(settings.local, "/tmp");
	assert_string_equal(settings.device, "/dev/kfd");
	assert_int_equal(settings.default_mode, MODE_OFF);
	assert_int_equal(settings.checkpoint, 300);
	assert_int_equal(settings.deadline, 15);
	assert_int_equal(settings.max_stage, 4ull << 30);
	assert_int_equal(settings.max_store, 10ull << 30);
}

static void an_option_may_be_spelt_in_many_ways(void **state)
{
	static const char *const spellings[] = {
		"persist,store=/a b/é",
		"PERSIST,Store=/a b/é",
		" persist , store = /a b/é ",
		"store=\"/a b/é\",persist",
		"persist,store='/a b/é' # ours",
		"persist,store=/a b/é # ours",
		"\xef\xbb\xbfpersist,store=/a b/é\r\n",
		"\"persist,store=/a b/é\"",
		"mode=persist,,store=\xe2\x80\x9c/a b/é\xe2\x80\x9d,",
		"persist,\xc2\xa0store=/x,store=/a b/é",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		assert_int_equal(option(spellings[i]), 0);
		assert_int_equal(settings.mode, MODE_PERSIST);
		assert_string_equal(settings.store, "/a b/é");
	}
	assert_int_equal(option("store=\"/a,b #c\",name=x#1"), 0);
	assert_string_equal(settings.store, "/a,b #c");
	assert_string_equal(settings.name, "x#1");
	assert_int_equal(settings.source[KEY_MODE], FROM_DEFAULT);
}

static void a_file_may_be_spelt_in_many_ways(void **state)
{
	static const char *const spellings[] = {
		"store=/a b\ndefault=persist\n",
		"\xef\xbb\xbfstore=/a b\r\ndefault=persist\r\n",
		"store=/a b\rdefault=persist",
		"# note\n\n\tSTORE\t=\t/a b\t# ours\n; note\nDefault = 'Persist'#why\n",
		"store = /old\nstore = \"/a b\"\ndefault = persist   ",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		assert_int_equal(config(spellings[i]), 0);
		assert_int_equal(settings.default_mode, MODE_PERSIST);
		assert_string_equal(settings.store, "/a b");
	}
	assert_int_equal(config("seed = /a\nseed = # none\n"), 0);
	assert_string_equal(settings.seed, "");
}

static void sizes_and_times_take_their_usual_units(void **state)
{
	static const char *const sizes[] = { "4G", "4g", "4GB", "4GiB", "4 gib", "4096M", "4.0G", "4294967296" };
	static const char *const times[] = { "300", "300s", "5m", "5M", "5 min", "5minutes" };
	char line[64];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		text_format(line, sizeof line, "max-store = %s", sizes[i]);
		assert_int_equal(config(line), 0);
		assert_int_equal(settings.max_store, 4ull << 30);
	}
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		text_format(line, sizeof line, "checkpoint=1,checkpoint=%s", times[i]);
		assert_int_equal(option(line), 0);
		assert_int_equal(settings.checkpoint, 300);
	}
	assert_int_equal(option("checkpoint=1.5h"), 0);
	assert_int_equal(settings.checkpoint, 5400);
}

static void a_wrong_option_is_named_with_its_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "presist", "unknown mode \"presist\"; use off, isolate, readonly, strict or persist" },
		{ "persist,readonly", "give one mode" },
		{ "persist,name", "name needs a value" },
		{ "persist,chekpoint=1", "did you mean checkpoint?" },
		{ "local=/x", "only the site can set local" },
		{ "name=../x", "a name has no \"/\"" },
		{ "name=a\033[2Jb", "control character" },
		{ "checkpoint=-1", "such as 300 or 5m" },
		{ "checkpoint=0.2", "such as 300 or 5m" },
		{ "checkpoint=99999999999999999999999", "such as 300 or 5m" },
		{ "store=/a/%x", "use %a (account)" },
		{ "store=/a/%", "use %a (account)" },
		{ "store=~bob/x", "~USER is not expanded" },
		{ "store=$HOME/x", "variables are not expanded" },
		{ "store=:", "it names no path" },
		{ "store=\"/a", "never closed" },
		{ "store=\"/a\"b", "quote all of it" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(option(cases[i][0]), -1);
		assert_contains(err.text, cases[i][1]);
	}
}

static void a_wrong_line_is_named_with_its_number(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n# x\r\ndefault = strict",
		  "site.conf, line 3: default cannot be \"strict\"; use off, isolate, readonly or persist" },
		{ "deadline=21", "give 1 to 20 seconds" },
		{ "max_stage=4,5G", "give a size such as" },
		{ "store /a", "write KEY=VALUE" },
		{ "mode=persist", "write default=persist" },
		{ "config=/x", "set config in plugstack.conf" },
		{ "helper=bin/x", "give an absolute path" },
		{ "\xff\xfes", "UTF-16" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(config(cases[i][0]), -1);
		assert_contains(err.text, cases[i][1]);
	}
}

static void oversized_input_is_refused(void **state)
{
	const struct dir *dir = *state;
	cleanup_free char *huge = calloc(1, SETTINGS_MAX_OPTION + 2);
	cleanup_close int fd = fs_open_regular(dir->fd, "huge", O_WRONLY | O_CREAT);

	memset(huge, 'a', SETTINGS_MAX_OPTION + 1);
	assert_int_equal(option(huge), -1);
	assert_int_equal(err.code, E2BIG);
	assert_int_equal(ftruncate(fd, 1ll << 40), 0);
	text_format(settings.config, sizeof settings.config, "%s/huge", dir->path);
	assert_int_equal(settings_apply_config(&settings, &err), -1);
	assert_int_equal(err.code, EFBIG);
}

static void arguments_are_joined_where_slurm_split_them(void **state)
{
	char *words[] = { "store=\"/a", "b\"", "seed=", "name", "=", "x", "default=persist" };

	(void)state;
	settings_init(&settings);
	assert_int_equal(settings_apply_arguments(&settings, COUNT_OF(words), words, &err), 0);
	assert_string_equal(settings.store, "/a b");
	assert_string_equal(settings.seed, "");
	assert_string_equal(settings.name, "x");
	assert_int_equal(settings.default_mode, MODE_PERSIST);
}

static void templates_expand_to_tidy_absolute_paths(void **state)
{
	static struct template_context context = { "", "alice", "users", "", "7", "/home/alice", "/jobs" };
	static const char *const cases[][2] = {
		{ "/p/%a/%u.%g.%j/100%%", "/p/p42/alice.users.7/100%" },
		{ "~/c/", "/home/alice/c" },
		{ "%h//./a~b/.c", "/home/alice/a~b/.c" },
		{ "./c", "/jobs/c" },
		{ "/", "/" },
	};
	char path[PATH_MAX];

	(void)state;
	template_set_account(&context, "p42-GPU", "-gpu");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(template_expand(cases[i][0], &context, path, &err), 0);
		assert_string_equal(path, cases[i][1]);
	}
	assert_int_equal(template_expand("/p/%p", &context, path, &err), -1);
	assert_contains(err.text, "the partition is not known");
}

static void users_text_cannot_steer_a_terminal(void **state)
{
	char text[] = "é\033[1m\n\xc2\x9b\xff";

	(void)state;
	text_make_printable(text);
	assert_string_equal(text, "é?[1m????");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_are_those_of_the_manual),
		cmocka_unit_test(an_option_may_be_spelt_in_many_ways),
		cmocka_unit_test(a_file_may_be_spelt_in_many_ways),
		cmocka_unit_test(sizes_and_times_take_their_usual_units),
		cmocka_unit_test(a_wrong_option_is_named_with_its_remedy),
		cmocka_unit_test(a_wrong_line_is_named_with_its_number),
		test_in_dir(oversized_input_is_refused),
		cmocka_unit_test(arguments_are_joined_where_slurm_split_them),
		cmocka_unit_test(templates_expand_to_tidy_absolute_paths),
		cmocka_unit_test(users_text_cannot_steer_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
