#include "miopen/files.h"
#include "support/unit.h"

static void a_name_tells_the_kind_the_version_and_the_gpu(void **state)
{
	static const struct {
		const char *path;
		enum file_kind kind;
		const char *version, *gpu;
	} cases[] = {
		{ "gfx90a6e.ukdb", FILE_KERNELS, "", "gfx90a6e" },
		{ "3.5.2./gfx90a_xnack6e.ukdb", FILE_KERNELS, "3.5.2", "gfx90a_xnack6e" },
		{ "3.6.0.f18b55d6/gfx906_60.ukdb", FILE_KERNELS, "3.6.0.f18b55d6", "gfx906_60" },
		{ "gfx90a6e.HIP.3_4_0_.ufdb.txt", FILE_FIND, "3.4.0", "gfx90a6e" },
		{ "gfx90a6e.HIP.3_1_0_abc.fusion.ufdb.txt", FILE_FIND, "3.1.0.abc", "gfx90a6e" },
		{ "gfx906_60.OpenCL.2_9_0_8250-rel-4.0-20.ufdb.txt", FILE_FIND, "2.9.0.8250-rel-4.0-20", "gfx906_60" },
		{ "batchnorm_gfx942130.HIP.3_5_0_7b.udb.txt", FILE_PERF_TEXT, "3.5.0.7b", "gfx942130" },
		{ "gfx906_60.HIP.2_9_0_.cd.updb.txt", FILE_PERF_TEXT, "2.9.0", "gfx906_60" },
		{ "gfx1030_36_1.1.0.udb", FILE_PERF_SQL, "", "gfx1030_36" },
		{ "batchnorm_gfx90a6e_1.1.0.udb", FILE_PERF_SQL, "", "gfx90a6e" },
		{ "miopen_1.0.0.udb", FILE_PERF_SQL, "", "" },
	};
	char version[FILE_VERSION_SIZE], gpu[FILE_GPU_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(files_kind(cases[i].path), cases[i].kind);
		assert_int_equal(files_version(cases[i].path, version), cases[i].version[0] != '\0');
		assert_string_equal(version, cases[i].version);
		assert_int_equal(files_gpu(cases[i].path, gpu), cases[i].gpu[0] != '\0');
		assert_string_equal(gpu, cases[i].gpu);
	}
}

static void a_path_that_is_not_safe_to_create_is_unknown(void **state)
{
	static const char *const paths[] = {
		"",
		".ukdb",
		".a.ukdb",
		"/a.ukdb",
		"../a.ukdb",
		"./a.ukdb",
		"3.4.0./../a.ukdb",
		"3.4.0.//a.ukdb",
		"3.4.0./.a.ukdb",
		"other/a.ukdb",
		"a b.ukdb",
		"a\n.ukdb",
		"a.ukdb/",
		"a.kdb",
		"a.HIP.fdb.txt",
		"a.ukdb-wal",
	};
	char path[FILE_PATH_SIZE + 1];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (files_kind(paths[i]) != FILE_UNKNOWN)
			fail_msg("%s is known", paths[i]);
	memset(path, 'a', sizeof path);
	strcpy(path + sizeof path - sizeof ".ukdb", ".ukdb");
	assert_int_equal(files_kind(path), FILE_UNKNOWN);
	assert_int_equal(files_kind(path + 1), FILE_KERNELS);
}

static void a_sidecar_names_its_owner(void **state)
{
	static const struct {
		const char *path;
		enum sidecar sidecar;
		const char *owner;
	} cases[] = {
		{ "3.5.2./g.ukdb-wal", SIDECAR_WAL, "3.5.2./g.ukdb" },
		{ "g_1.1.0.udb-shm", SIDECAR_SHM, "g_1.1.0.udb" },
		{ "g.ukdb-journal", SIDECAR_JOURNAL, "g.ukdb" },
		{ "g.ufdb.txt.time", SIDECAR_TIME, "g.ufdb.txt" },
		{ "g.udb.txt.temp", SIDECAR_TEMP, "g.udb.txt" },
		{ "g.ufdb.txt.n1.example.org.4242.temp", SIDECAR_TEMP, "g.ufdb.txt" },
		{ "g.ukdb", SIDECAR_NONE, "" },
		{ "g.ufdb.txt-wal", SIDECAR_NONE, "" },
		{ "notes.txt.temp", SIDECAR_NONE, "" },
	};
	char owner[FILE_PATH_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(files_sidecar(cases[i].path, owner), cases[i].sidecar);
		assert_string_equal(owner, cases[i].owner);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_tells_the_kind_the_version_and_the_gpu),
		cmocka_unit_test(a_path_that_is_not_safe_to_create_is_unknown),
		cmocka_unit_test(a_sidecar_names_its_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
