/* object.h: reads and patches an ELF object that the loader has mapped. Nothing outside its segments is touched,
 * whatever its tables say. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
	uintptr_t base;
	const Elf64_Phdr *segments;
	size_t segment_count;
	uintptr_t table[DT_NUM], gnu_hash, versions, relative_count;
};

struct object object_open(const struct dl_phdr_info *info);

/* Writes up to 64 hexadecimal digits and a NUL; none if it has no GNU build id. */
void object_build_id(const struct object *object, char id[65]);

/* The function of that name that it defines, or NULL. */
Elf64_Sym *object_function(const struct object *object, const char *name);

/* Visits each word that the loader fills with the address of a symbol. */
void object_each_slot(const struct object *object,
		      void (*visit)(const struct object *object, uintptr_t *slot, size_t symbol));
const char *object_symbol_name(const struct object *object, size_t symbol);

/* Changes one of its words, and leaves the page's protection as it was. */
bool object_write(const struct object *object, uintptr_t *word, uintptr_t value);
