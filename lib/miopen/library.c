#include "miopen/library.h"

#include <elf.h>
#include <xxhash.h>

#include "protocol/hello.h"
#include "util/fs.h"
#include "util/text.h"

/* AMD's libraries have a dozen segments, notes of under a hundred bytes, and up to 1.5 GB in all. */
enum {
	MAX_SEGMENTS = 64,
	MAX_NOTES_SIZE = 16 << 10,
	PIECE_SIZE = 256 << 10
};
#define MAX_LIBRARY_SIZE (UINT64_C(8) << 30)

#define NATIVE_BYTE_ORDER (__BYTE_ORDER == __LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

struct elf {
	int fd;
	Elf64_Phdr segments[MAX_SEGMENTS];
	size_t count;
};

/* LOOKUP_NONE if the bytes are not all there. */
static enum lookup read_part(const struct elf *elf, uint64_t offset, void *data, size_t size)
{
	if (offset > MAX_LIBRARY_SIZE)
		return LOOKUP_NONE;

	const ssize_t got = fs_read_at(elf->fd, data, size, offset);

	return got < 0 ? LOOKUP_FAILED : (size_t)got == size ? LOOKUP_FOUND : LOOKUP_NONE;
}

/* An object of another machine, or with headers that make no sense, has no segments. No ELF at all is ENOEXEC. */
static int read_segments(struct elf *elf)
{
	Elf64_Ehdr header;
	enum lookup found = read_part(elf, 0, &header, sizeof header);

	if (found != LOOKUP_FOUND || memcmp(header.e_ident, ELFMAG, SELFMAG)) {
		errno = found == LOOKUP_FAILED ? errno : ENOEXEC;
		return -1;
	}
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != NATIVE_BYTE_ORDER ||
	    header.e_phentsize != sizeof(Elf64_Phdr) || header.e_phnum > MAX_SEGMENTS)
		return 0;
	found = read_part(elf, header.e_phoff, elf->segments, header.e_phnum * sizeof(Elf64_Phdr));
	elf->count = found == LOOKUP_FOUND ? header.e_phnum : 0;
	return found == LOOKUP_FAILED ? -1 : 0;
}

static bool find_id_note(const uint8_t *notes, size_t size, uint64_t alignment, char id[BUILD_ID_SIZE])
{
	Elf64_Nhdr note;

	for (uint64_t at = 0; at + sizeof note <= size;) {
		memcpy(&note, notes + at, sizeof note);
		const uint64_t name = at + sizeof note, content = (name + note.n_namesz + alignment - 1) & -alignment;
		if (content + note.n_descsz > size)
			return false;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz && note.n_namesz == sizeof ELF_NOTE_GNU &&
		    !memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
			text_hex(id, notes + content,
				 note.n_descsz < BUILD_ID_SIZE / 2 ? note.n_descsz : BUILD_ID_SIZE / 2);
			return true;
		}
		at = (content + note.n_descsz + alignment - 1) & -alignment;
	}
	return false;
}

static enum lookup read_build_id(struct elf *elf, char id[BUILD_ID_SIZE])
{
	uint8_t notes[MAX_NOTES_SIZE];

	if (read_segments(elf) < 0)
		return LOOKUP_FAILED;
	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->count; segment++) {
		const size_t size = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;
		const enum lookup found =
			segment->p_type == PT_NOTE ? read_part(elf, segment->p_offset, notes, size) : LOOKUP_NONE;

		if (found == LOOKUP_FAILED ||
		    (found == LOOKUP_FOUND && find_id_note(notes, size, segment->p_align == 8 ? 8 : 4, id)))
			return found;
	}
	return LOOKUP_NONE;
}

static void free_hash_state(XXH3_state_t **state)
{
	XXH3_freeState(*state);
}

static int hash_content(int fd, char id[BUILD_ID_SIZE])
{
	cleanup(free_hash_state) XXH3_state_t *state = XXH3_createState();
	cleanup_free uint8_t *piece = malloc(PIECE_SIZE);
	XXH128_canonical_t hash;
	struct stat status;

	if (!state || !piece || fstat(fd, &status) < 0)
		return -1;
	if ((uint64_t)status.st_size > MAX_LIBRARY_SIZE) {
		errno = EFBIG;
		return -1;
	}
	XXH3_128bits_reset(state);
	for (uint64_t offset = 0; offset < (uint64_t)status.st_size; offset += PIECE_SIZE) {
		const ssize_t got = fs_read_at(fd, piece, PIECE_SIZE, offset);

		if (got < 0)
			return -1;
		XXH3_128bits_update(state, piece, (size_t)got);
	}
	XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(state));
	text_hex(id, hash.digest, sizeof hash.digest);
	return 0;
}

int library_id_of_file(int fd, const char *path, char id[BUILD_ID_SIZE], struct error *err)
{
	struct elf elf = { .fd = fd };
	const enum lookup found = read_build_id(&elf, id);

	if (found == LOOKUP_FAILED && errno == ENOEXEC)
		return error_set(err, ENOEXEC, "%s is not a shared library", path);
	if (found == LOOKUP_FAILED || (found == LOOKUP_NONE && hash_content(fd, id) < 0))
		return error_errno(err, errno, "cannot read %s", path);
	return 0;
}

/* Keeps the longest version that follows `prefix` and ends its string: compilers also inline the starts of strings. */
static void find_version(struct bytes data, const char *prefix, char separator, char version[FILE_VERSION_SIZE])
{
	const char *at = (const char *)data.data, *end = at + data.size;
	char found[FILE_VERSION_SIZE];

	while ((at = memmem(at, (size_t)(end - at), prefix, strlen(prefix)))) {
		at += strlen(prefix);
		const size_t size = strnlen(at, end - at < FILE_VERSION_SIZE ? (size_t)(end - at) : FILE_VERSION_SIZE);
		if (at + size < end && files_parse_version(at, size, separator, found) &&
		    strlen(found) > strlen(version))
			strcpy(version, found);
	}
}

/* Stops at the version in MIOpen's log message, which is never inlined. The one in file names is the fallback. */
static bool search_segment(const struct elf *elf, const Elf64_Phdr *segment, uint64_t *budget,
			   char version[FILE_VERSION_SIZE])
{
	enum {
		OVERLAP = 2 * FILE_VERSION_SIZE
	};
	cleanup_free uint8_t *piece = malloc(PIECE_SIZE + OVERLAP);
	char logged[FILE_VERSION_SIZE] = "";

	for (uint64_t done = 0; piece && done < segment->p_filesz && *budget >= PIECE_SIZE; done += PIECE_SIZE) {
		const uint64_t left = segment->p_filesz - done;
		const ssize_t got =
			fs_read_at(elf->fd, piece, left < PIECE_SIZE + OVERLAP ? left : PIECE_SIZE + OVERLAP,
				   segment->p_offset + done);

		if (got <= 0)
			break;
		*budget -= PIECE_SIZE;
		const struct bytes data = { piece, (size_t)got };
		find_version(data, "MIOpen version ", '.', logged);
		if (logged[0])
			return text_copy(version, FILE_VERSION_SIZE, logged);
		find_version(data, "HIP.", '_', version);
		find_version(data, "OpenCL.", '_', version);
	}
	return false;
}

bool library_version(int fd, char version[FILE_VERSION_SIZE])
{
	/* Older linkers put read-only data in the segment of the code. */
	static const uint32_t searched[] = { PF_R, PF_R | PF_X };
	struct elf elf = { .fd = fd };
	uint64_t budget = MAX_LIBRARY_SIZE;

	version[0] = '\0';
	if (read_segments(&elf) < 0)
		return false;
	for (size_t pass = 0; pass < COUNT_OF(searched) && !version[0]; pass++)
		for (const Elf64_Phdr *segment = elf.segments; segment < elf.segments + elf.count; segment++)
			if (segment->p_type == PT_LOAD && segment->p_flags == searched[pass] &&
			    segment->p_offset <= MAX_LIBRARY_SIZE && search_segment(&elf, segment, &budget, version))
				return true;
	return version[0];
}

enum system_location library_system_location(int fd)
{
	enum {
		OVERLAP = 64,
		/* A program waits for this, and touching fresh memory costs more than a further read. */
		SMALL_PIECE_SIZE = 32 << 10,
		MOST_PIECES = 512
	};
	static const char relative[] = "share/miopen/db";
	cleanup_free char *piece = malloc(SMALL_PIECE_SIZE + OVERLAP);
	struct elf elf = { .fd = fd };
	unsigned pieces = 0;

	if (!piece || read_segments(&elf) < 0)
		return SYSTEM_UNKNOWN;
	/* Backwards, as the first segment is mostly the symbol table. */
	for (const Elf64_Phdr *segment = elf.segments + elf.count; segment-- > elf.segments;) {
		for (uint64_t done = 0; segment->p_type == PT_LOAD && segment->p_flags == PF_R &&
					done < segment->p_filesz && pieces++ < MOST_PIECES;
		     done += SMALL_PIECE_SIZE) {
			const ssize_t got = fs_read_at(fd, piece, SMALL_PIECE_SIZE + OVERLAP, segment->p_offset + done);
			const char *found = got > 0 ? memmem(piece, (size_t)got, relative, sizeof relative) : NULL;

			/* The piece before has seen what lies so near this one's start. */
			if (!found || (done && found < piece + OVERLAP / 2))
				continue;
			if (found == piece || !found[-1])
				return SYSTEM_BESIDE;
			return memmem(piece, (size_t)got, "\0" FIXED_SYSTEM_PATH, sizeof FIXED_SYSTEM_PATH + 1)
				       ? SYSTEM_FIXED
				       : SYSTEM_UNKNOWN;
		}
	}
	return SYSTEM_UNKNOWN;
}

int library_identify(const char *path, bool with_version, struct build *build, struct error *err)
{
	cleanup_close int fd = fs_open_input(AT_FDCWD, path);
	struct stat status;

	*build = (struct build){ 0 };
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, ENOEXEC, "%s is not a shared library", path);
	if (library_id_of_file(fd, path, build->id, err) < 0)
		return -1;
	if (with_version)
		library_version(fd, build->version);
	text_copy(build->path, sizeof build->path, path);
	return 0;
}
