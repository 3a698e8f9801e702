/* store/lease.h: an empty file that tells a crowd that one of them is seeing to a directory's chore. It only saves
 * effort: nobody waits for it, nothing relies on it, and it lapses a minute after its maker's last sign of life. */
#pragma once

#include "util/fs.h"
#include "util/text.h"
#include <sys/stat.h>

/* Starts as all zeroes. */
struct lease {
	const struct dir *dir; /* NULL unless the lease is ours */
	struct short_text name;
	int lapsed; /* so many files of holders who died were passed over */
	int64_t renewed;
};

#define cleanup_lease cleanup(lease_end)

bool lease_has_lapsed(const struct stat *file);

/* False if another process has it, or if nothing can be written there. */
bool lease_take(struct lease *lease, const struct dir *dir);

/* Neither does anything unless the lease is ours. lease_renew() shows that the work goes on, and is cheap. */
void lease_renew(struct lease *lease);
void lease_end(struct lease *lease);

/* Asks whoever has the lease to go over it once more. Try lease_take() again afterwards, as they may just have left. */
void lease_ask_again(const struct dir *dir);

/* For after lease_end(): removes such a request, and tells whether there was one. lease_take() also removes it. */
bool lease_take_request(const struct dir *dir);
