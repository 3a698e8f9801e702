#include "object.h"

#include "base.h"

#include <sys/mman.h>

enum {
	PAGE = 4096,
	HIDDEN_VERSION = 0x8000
};

static const Elf64_Phdr *segment_of(const struct object *object, uintptr_t address, size_t size)
{
	for (const Elf64_Phdr *part = object->segments; part < object->segments + object->segment_count; part++) {
		const uintptr_t offset = address - object->base - part->p_vaddr;

		if (part->p_type == PT_LOAD && part->p_flags & PF_R && offset < part->p_memsz &&
		    size <= part->p_memsz - offset)
			return part;
	}
	return NULL;
}

/* Item `index` of an array at `address`, if all of it is mapped and aligned; else NULL. */
#define ITEM(type, address, index) \
	((type *)item(object, (address) + (index) * sizeof(type), sizeof(type), _Alignof(type)))

static void *item(const struct object *object, uintptr_t address, size_t size, size_t alignment)
{
	return address % alignment == 0 && segment_of(object, address, size) ? (void *)address : NULL;
}

/* glibc adds the base to the addresses in most dynamic sections; musl does not. */
static uintptr_t address_of(const struct object *object, uintptr_t value)
{
	return value && value < object->base ? object->base + value : value;
}

struct object object_open(const struct dl_phdr_info *info)
{
	struct object made = { .base = info->dlpi_addr,
			       .segments = info->dlpi_phdr,
			       .segment_count = info->dlpi_phnum };
	const struct object *object = &made;
	const Elf64_Dyn *entry;

	for (const Elf64_Phdr *part = made.segments; part < made.segments + made.segment_count; part++) {
		for (size_t i = 0; part->p_type == PT_DYNAMIC &&
				   (entry = ITEM(Elf64_Dyn, made.base + part->p_vaddr, i)) && entry->d_tag;
		     i++) {
			if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
				made.table[entry->d_tag] = entry->d_un.d_val;
			else if (entry->d_tag == DT_GNU_HASH)
				made.gnu_hash = address_of(object, entry->d_un.d_ptr);
			else if (entry->d_tag == DT_VERSYM)
				made.versions = address_of(object, entry->d_un.d_ptr);
			else if (entry->d_tag == DT_RELACOUNT)
				made.relative_count = entry->d_un.d_val;
		}
	}
	return made;
}

void object_build_id(const struct object *object, char id[65])
{
	*id = '\0';
	for (const Elf64_Phdr *part = object->segments; part < object->segments + object->segment_count; part++) {
		const uintptr_t start = object->base + part->p_vaddr, mask = part->p_align == 8 ? 7 : 3;
		const Elf64_Nhdr *note;

		for (uintptr_t at = 0;
		     part->p_type == PT_NOTE && at < part->p_memsz && (note = ITEM(Elf64_Nhdr, start + at, 0));) {
			const uintptr_t value = (at + sizeof *note + note->n_namesz + mask) & ~mask;
			const unsigned char *bytes = item(object, start + at, value - at + note->n_descsz, 1);

			if (bytes && note->n_type == NT_GNU_BUILD_ID && note->n_descsz && note->n_namesz == 4 &&
			    equal((const char *)(note + 1), ELF_NOTE_GNU)) {
				for (size_t i = 0; i < note->n_descsz && i < 32; i++) {
					*id++ = "0123456789abcdef"[bytes[value - at + i] >> 4];
					*id++ = "0123456789abcdef"[bytes[value - at + i] & 15];
				}
				*id = '\0';
				return;
			}
			at = (value + note->n_descsz + mask) & ~mask;
		}
	}
}

static Elf64_Sym *symbol_at(const struct object *object, size_t index)
{
	return ITEM(Elf64_Sym, address_of(object, object->table[DT_SYMTAB]), index);
}

const char *object_symbol_name(const struct object *object, size_t symbol)
{
	const size_t size = object->table[DT_STRSZ];
	const char *names = item(object, address_of(object, object->table[DT_STRTAB]), size, 1);
	const Elf64_Sym *entry = symbol_at(object, symbol);

	return entry && names && entry->st_name < size && !names[size - 1] ? names + entry->st_name : "";
}

/* dlsym() is not in libc before glibc 2.34, and there it allocates. */
Elf64_Sym *object_function(const struct object *object, const char *name)
{
	/* The counts of buckets, of symbols that are left out, and of words in a filter that follows. */
	const uint32_t *head = item(object, object->gnu_hash, 4 * sizeof *head, sizeof *head), *link;
	uint32_t hash = 5381;

	if (!head || !head[0])
		return NULL;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	const uintptr_t buckets = (uintptr_t)(head + 4) + (uintptr_t)head[2] * sizeof(uint64_t);
	const uint32_t *first = ITEM(uint32_t, buckets, hash % head[0]);

	for (size_t i = first ? *first : 0;
	     i && i >= head[1] && (link = ITEM(uint32_t, buckets, i - head[1] + head[0])); i++) {
		const uint16_t *version = object->versions ? ITEM(uint16_t, object->versions, i) : NULL;
		Elf64_Sym *symbol = (*link | 1) == (hash | 1) ? symbol_at(object, i) : NULL;

		if (symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    !(version && *version & HIDDEN_VERSION) && equal(object_symbol_name(object, i), name))
			return symbol;
		if (*link & 1)
			break;
	}
	return NULL;
}

void object_each_slot(const struct object *object,
		      void (*visit)(const struct object *object, uintptr_t *slot, size_t symbol))
{
	static const int tables[][2] = { { DT_RELA, DT_RELASZ }, { DT_JMPREL, DT_PLTRELSZ } };

	for (size_t which = 0; which < COUNT_OF(tables); which++) {
		const size_t size = object->table[tables[which][1]];
		const Elf64_Rela *list = item(object, address_of(object, object->table[tables[which][0]]), size, 8);

		for (size_t i = which ? 0 : object->relative_count; list && i < size / sizeof *list; i++) {
			uintptr_t *slot = ITEM(uintptr_t, object->base + list[i].r_offset, 0);

			if (slot && ELF64_R_SYM(list[i].r_info) && !list[i].r_addend)
				visit(object, slot, ELF64_R_SYM(list[i].r_info));
		}
	}
}

bool object_write(const struct object *object, uintptr_t *word, uintptr_t value)
{
	const Elf64_Phdr *home = segment_of(object, (uintptr_t)word, sizeof *word);
	const uintptr_t page = (uintptr_t)word & -PAGE;
	bool writable = home && home->p_flags & PF_W;

	for (const Elf64_Phdr *part = object->segments; part < object->segments + object->segment_count; part++)
		if (part->p_type == PT_GNU_RELRO && page >= ((object->base + part->p_vaddr) & -PAGE) &&
		    page < ((object->base + part->p_vaddr + part->p_memsz) & -PAGE))
			writable = false;
	const int protection = PROT_READ | (home && home->p_flags & PF_X ? PROT_EXEC : 0);

	if (!home || (!writable && syscall(SYS_mprotect, page, PAGE, protection | PROT_WRITE) < 0))
		return false;
	*word = value;
	if (!writable)
		syscall(SYS_mprotect, page, PAGE, protection);
	return true;
}
