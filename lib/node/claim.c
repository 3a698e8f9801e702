#include "node/claim.h"

#include <inttypes.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "util/text.h"

#define CLAIM "claim"

static int write_claim(const struct dir *dir, uint32_t number, uint64_t bytes)
{
	struct error err;
	char text[32];

	text_format(text, sizeof text, "%" PRIu64, bytes);
	return fs_replace(dir, rundir_work_name(CLAIM, number).text, text, strlen(text), &err);
}

void claim_lower(const struct dir *dir, uint32_t number, uint64_t bytes)
{
	write_claim(dir, number, bytes);
}

static uint64_t read_claim(const struct dir *dir, const char *name)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	uint64_t bytes;

	if (fs_read_file(dir->fd, name, 32, &content) < 0 || !text_to_number((char *)content.data, &bytes))
		return 0;
	return bytes < 1ull << 50 ? bytes : 1ull << 50;
}

static uint64_t claims_of_step(const struct dir *local, const char *run_name)
{
	cleanup_dir struct dir top = DIR_CLOSED, work = DIR_CLOSED;
	cleanup(names_free) struct names names = { 0 };
	struct error err;
	uint64_t total = 0;

	if (rundir_open_own(&top, local, run_name, &err) < 0 || dir_open_at(&work, &top, "work", &err) < 0 ||
	    dir_list(&work, &names, &err) < 0)
		return 0;
	array_for_each(name, &names)
		if (text_starts_with(*name, CLAIM "."))
			total += read_claim(&work, *name);
	return total;
}

static uint64_t claims_of_job(const struct step *step, const struct dir *local)
{
	const struct rundir_prefix prefix = rundir_prefix(step->job, NULL);
	cleanup(names_free) struct names names = { 0 };
	struct error err;
	uint64_t total = 0;

	dir_list(local, &names, &err);
	array_for_each(name, &names)
		if (text_starts_with(*name, prefix.text))
			total += claims_of_step(local, *name);
	return total;
}

static uint64_t less(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

uint64_t claim_space(const struct step *step, const struct dir *local, const struct dir *dir, uint32_t number,
		     uint64_t wanted, unsigned percent)
{
	const uint64_t before = read_claim(dir, rundir_work_name(CLAIM, number).text);
	uint64_t cap = step->settings.max_stage;
	struct statvfs space;

	if (fstatvfs(local->fd, &space) == 0 && (uint64_t)space.f_bavail * space.f_frsize / 2 < cap)
		cap = (uint64_t)space.f_bavail * space.f_frsize / 2;

	const uint64_t room = less(cap, less(claims_of_job(step, local), before));
	uint64_t granted = wanted <= room ? wanted : room / 100 * percent;
	if (granted <= before || write_claim(dir, number, granted) < 0)
		return granted < before ? granted : before;

	/* Of two that claim at once, at least one sees the other now, and gives way. */
	const uint64_t excess = less(claims_of_job(step, local), cap);
	if (excess) {
		granted = before + less(granted - before, excess);
		write_claim(dir, number, granted);
	}
	return granted;
}

bool claim_space_is_low(const struct rundir *run)
{
	enum {
		ENOUGH = 256 << 20
	};
	struct statvfs space;

	return fstatvfs(run->local.fd, &space) == 0 && space.f_bavail < space.f_blocks / 4 &&
	       (uint64_t)space.f_bavail * space.f_frsize < ENOUGH;
}

/* Without the top bit, which is for system directories. */
static uint32_t number_of(const char *owner)
{
	return XXH32(owner, strlen(owner), 0) >> 1;
}

uint64_t claim_more(const struct step *step, const struct rundir *run, const char *owner, uint64_t more)
{
	const uint32_t number = number_of(owner);
	const uint64_t before = read_claim(&run->work, rundir_work_name(CLAIM, number).text);

	if (!more || claim_space_is_low(run))
		return 0;
	const uint64_t granted = claim_space(step, &run->local, &run->work, number, before + more, 100);

	return less(granted, before);
}

void claim_less(const struct rundir *run, const char *owner, uint64_t bytes)
{
	const struct work_name name = rundir_work_name(CLAIM, number_of(owner));
	const uint64_t left = less(read_claim(&run->work, name.text), bytes);

	if (!left)
		unlinkat(run->work.fd, name.text, 0);
	else if (bytes)
		write_claim(&run->work, number_of(owner), left);
}
