/* The shim's reading and patching of a library that the loader has mapped. An input lists damage to a small, sound
 * image: an offset and a byte for each. Around the image lie pages that may not be touched. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The shim has helpers of its own with the names of lib/'s, so it is compiled here, and lib/ is left out. */
#include "../../shim/object.c" /* NOLINT(bugprone-suspicious-include) */

enum {
	SYMBOLS = 3,
	GUARD_SIZE = 1 << 20
};

struct image {
	Elf64_Phdr segments[4];
	Elf64_Dyn dynamic[11];
	Elf64_Sym symbols[SYMBOLS];
	Elf64_Rela relocations[2], calls[1];
	uintptr_t slots[3];
	struct {
		Elf64_Nhdr head;
		char name[4];
		uint8_t id[4];
	} note;
	uint32_t hash[4 + 2 + 1 + 1]; /* the head, the filter, one bucket and one link */
	uint16_t versions[SYMBOLS];
	char names[10];
};

/* It ends where its page does, so that a step too far is a fault. */
#define AT(field) (PAGE - sizeof(struct image) + offsetof(struct image, field))

static const struct image sound = {
	.segments = {
		{ .p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_memsz = PAGE },
		{ .p_type = PT_DYNAMIC, .p_vaddr = AT(dynamic) },
		{ .p_type = PT_NOTE, .p_vaddr = AT(note), .p_memsz = sizeof sound.note },
		{ .p_type = PT_GNU_RELRO, .p_memsz = PAGE },
	},
	.dynamic = {
		{ DT_SYMTAB, { AT(symbols) } },
		{ DT_STRTAB, { AT(names) } },
		{ DT_STRSZ, { sizeof sound.names } },
		{ DT_GNU_HASH, { AT(hash) } },
		{ DT_VERSYM, { AT(versions) } },
		{ DT_RELA, { AT(relocations) } },
		{ DT_RELASZ, { sizeof sound.relocations } },
		{ DT_RELACOUNT, { 1 } },
		{ DT_JMPREL, { AT(calls) } },
		{ DT_PLTRELSZ, { sizeof sound.calls } },
	},
	.symbols = { [1] = { .st_name = 1 }, [2] = { .st_name = 8, .st_info = STT_FUNC, .st_shndx = 1 } },
	.relocations = { { .r_offset = AT(slots[0]) }, { .r_offset = AT(slots[1]), .r_info = ELF64_R_INFO(2, 6) } },
	.calls = { { .r_offset = AT(slots[2]), .r_info = ELF64_R_INFO(1, 7) } },
	.note = { { .n_namesz = 4, .n_descsz = 4, .n_type = NT_GNU_BUILD_ID }, ELF_NOTE_GNU, { 0x3e, 0xa5, 0xad, 0x9c } },
	.hash = { [0] = 1, [1] = 2, [2] = 1, [6] = 2, [7] = (5381 * 33 + 'f') | 1 },
	.names = "\0getenv\0f",
};

static unsigned patched;

static void patch(const struct object *object, uintptr_t *slot, size_t symbol)
{
	if (equal(object_symbol_name(object, symbol), "getenv"))
		patched += object_write(object, slot, 1);
}

/* Returns whether all is found that the sound image has. */
static bool examine(uint8_t *page, const struct image *image)
{
	Elf64_Phdr segments[COUNT_OF(image->segments)];
	const struct dl_phdr_info info = { .dlpi_addr = (uintptr_t)page,
					   .dlpi_phdr = segments,
					   .dlpi_phnum = COUNT_OF(segments) };
	char id[65];

	/* The loader has mapped what the segments say, so those that load stay true. */
	for (size_t i = 0; i < COUNT_OF(segments); i++)
		segments[i] = !i || image->segments[i].p_type == PT_LOAD ? sound.segments[i] : image->segments[i];
	if (mprotect(page, PAGE, PROT_READ | PROT_WRITE) < 0)
		abort();
	memcpy(page + AT(segments), image, sizeof *image);
	if (!memcmp(&segments[3], &sound.segments[3], sizeof *segments) && mprotect(page, PAGE, PROT_READ) < 0)
		abort();
	const struct object object = object_open(&info);
	Elf64_Sym *function = object_function(&object, "f");

	object_build_id(&object, id);
	if (id[strspn(id, "0123456789abcdef")] || (function && !object_write(&object, &function->st_value, 1)))
		abort();
	patched = 0;
	object_each_slot(&object, patch);
	return function && patched == 1 && equal(id, "3ea5ad9c");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t *space;
	struct image image = sound;

	if (!space) {
		space = mmap(NULL, 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (space == MAP_FAILED || !examine(space + GUARD_SIZE, &sound))
			abort();
	}
	for (size_t at = 0; at + 3 <= size; at += 3)
		((uint8_t *)&image)[(size_t)(data[at] << 8 | data[at + 1]) % sizeof image] = data[at + 2];
	examine(space + GUARD_SIZE, &image);
	return 0;
}
