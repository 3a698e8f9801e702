#include <dlfcn.h>
#include <elf.h>
#include <gnu/libc-version.h>

#include "miopen/library.h"
#include "support/cachefile.h"
#include "util/text.h"

#define ID "00112233445566778899aabbccddeeff00112233"

struct object {
	Elf64_Ehdr header;
	Elf64_Phdr load, notes;
	Elf64_Nhdr other_note;
	char other_name[4], other_content[4];
	Elf64_Nhdr id_note;
	char id_name[4];
	uint8_t id[20];
	char strings[128];
};

static struct object make_object(struct bytes strings)
{
	struct object object = {
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, htole16(1) == 1 ? ELFDATA2LSB : ELFDATA2MSB },
			.e_phoff = offsetof(struct object, load),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 2,
		},
		.load = { .p_type = PT_LOAD, .p_flags = PF_R, .p_filesz = sizeof object },
		.notes = {
			.p_type = PT_NOTE,
			.p_offset = offsetof(struct object, other_note),
			.p_filesz = offsetof(struct object, strings) - offsetof(struct object, other_note),
		},
		.other_note = { 4, 3, NT_GNU_BUILD_ID },
		.other_name = "Go",
		.id_note = { 4, 20, NT_GNU_BUILD_ID },
		.id_name = "GNU",
	};

	for (size_t i = 0; i < sizeof object.id; i++)
		object.id[i] = (uint8_t)(i % 16 * 0x11);
	memcpy(object.strings, strings.data, strings.size);
	return object;
}

static struct build identify(const struct dir *dir, const struct object *object)
{
	char path[PATH_MAX];
	struct build build;
	struct error err;

	assert_int_equal(fs_replace(dir, "libMIOpen.so", object, sizeof *object, &err), 0);
	text_format(path, sizeof path, "%s/libMIOpen.so", dir->path);
	assert_int_equal(library_identify(path, true, &build, &err), 0);
	assert_string_equal(build.path, path);
	return build;
}

static void the_version_is_a_whole_string(void **state)
{
	struct object object = make_object(LITERAL("HIP.3_4_\0HIP.3_4_H\x89\0HIP.3_4_0_\0"));
	struct build build = identify(*state, &object);

	assert_string_equal(build.id, ID);
	assert_string_equal(build.version, "3.4.0");
	object = make_object(LITERAL("HIP.3_5_0_7b8878\0HIP.3_5_0_7b887858b5\0HIP.3_5_0_7b\0"));
	build = identify(*state, &object);
	assert_string_equal(build.version, "3.5.0.7b887858b5");
	object = make_object(LITERAL("HIP.3_5_0_7b8878\0, MIOpen version 3.5.0.7b887858b5\0"));
	build = identify(*state, &object);
	assert_string_equal(build.version, "3.5.0.7b887858b5");
	object = make_object(LITERAL("GLIBCXX_3.4.20\0"));
	build = identify(*state, &object);
	assert_string_equal(build.version, "");
}

static void without_a_sound_note_the_content_is_the_id(void **state)
{
	struct build builds[5];

	for (size_t i = 0; i < COUNT_OF(builds); i++) {
		struct object object = make_object(LITERAL(""));

		object.id_note.n_type += i == 0;
		object.id_note.n_descsz |= i == 1 ? UINT32_MAX : 0;
		object.other_note.n_namesz |= i == 2 ? UINT32_MAX : 0;
		object.notes.p_offset |= i == 3 ? UINT64_MAX : 0;
		object.header.e_phnum |= i == 4 ? UINT16_MAX : 0;
		builds[i] = identify(*state, &object);
		assert_int_equal(strlen(builds[i].id), 32);
		assert_true(!i || strcmp(builds[i].id, builds[i - 1].id));
	}
}

static void a_file_that_is_no_object_is_refused(void **state)
{
	const struct dir *dir = *state;
	struct build build;
	struct error err;

	unit_write_file(dir, "script", "INPUT(libMIOpen.so.1) /* as long as a header of ELF, but not one at all */\n");
	cleanup_close int fd = cachefile_open(dir, "script");
	assert_int_equal(library_id_of_file(fd, "script", build.id, &err), -1);
	assert_int_equal(err.code, ENOEXEC);
	assert_int_equal(library_identify(dir->path, false, &build, &err), -1);
	assert_int_equal(err.code, ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(the_version_is_a_whole_string),
		test_in_dir(without_a_sound_note_the_content_is_the_id),
		test_in_dir(a_file_that_is_no_object_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
