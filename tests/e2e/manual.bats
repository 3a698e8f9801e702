#!/usr/bin/env bats
# Runs the commands of the manual as they stand, in order, with this cluster's paths for those of the examples.

load common

# Other files run these programs, or the manual says that they are untried.
ELSEWHERE='^(sudo|make|pip|salloc|bwrap|podman|enroot) |apptainer|torchrun|pytest|--container-image| sg '

setup() {
	begin_test
	mkdir -m 777 bin sw
	# Tuning the usual shape would compile 48 kernels.
	printf '#!/bin/sh\nexec convs --tunable 1 1\n' | tee bin/python eval >/dev/null
	printf '#!/bin/sh\nsrun python train.py\n' >train.sh
	chmod 755 bin/python eval train.sh
}

# blocks PAGE: writes the page's shell examples to block-01, block-02 and so on.
blocks() {
	sed -E "s|/project/(p42\|%a)/miopen-cache|$STORE|g; s|/project/p42|$PROJECT|g; s|/sw/miopen-cache|$STORE|g
		s|/scratch/|$WORK/|g; s|/opt/rocm/lib/libMIOpen.so(\.1)?|$(library_of "$OLD")|g
		s/-N64|--nodes=4 --ntasks-per-node=8/-N2/" "$REPO/$1" |
		awk '/^```/ { file = $0 == "```sh" ? sprintf("block-%02d", ++n) : ""; next } file { print >file }'
}

# follow PAGE COUNT: at least so many of its examples run, and none of them, or of their jobs, meets a fault.
follow() {
	local block launcher ran=0
	blocks "$1"
	for block in block-*; do
		! grep -qE "$ELSEWHERE" "$block" || continue
		launcher='bash -e'
		! grep -q '^#SBATCH' "$block" || launcher=sbatch
		# shellcheck disable=SC2086
		capture as_user alice PATH="$WORK/bin:/usr/local/bin:/usr/bin:/bin" $launcher "$block"
		((status == 0)) || fail "$(<"$block")" "ended with $status:" "$output"
		wait_for_jobs
		output+=$(cat slurm-*.out 2>/dev/null || true)
		assert_lines 0 'error|failed=[1-9]|could not|cannot|not published'
		ran=$((ran + 1))
	done
	assert test "$ran" -ge "$2"
}

@test "the user guide's commands work" {
	follow docs/user-guide.md 4
	capture -0 as_user alice srun "$R,name=tuned" convs --tunable 1 1
	assert_warm
}

@test "the recipes' commands work" {
	follow docs/recipes.md 8
}

@test "the troubleshooting page's commands work" {
	batch alice "$P" --wrap 'convs 0 1'
	job_output >job.out
	follow docs/troubleshooting.md 1
}

@test "the reference's commands work" {
	local command count=0
	capture -0 as_user alice convs 0 1
	echo "$output" >slurm-81234.out
	while read -r command; do
		capture -0 as_user alice sh -c "$command" </dev/null
		count=$((count + 1))
	done < <(sed -nE "s|/opt/rocm/lib/libMIOpen.so|$(library_of "$OLD")|; s/^    (\$ )?(miopen-cache [^[]*)$/\2/p" \
		"$REPO/docs/commands.md")
	assert test "$count" -ge 7
	capture -0 as_user alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$WORK/DIR" convs 0 1
	assert_warm
}

@test "the administrator's example configuration is valid" {
	awk '/^```/ { on = $0 == "```conf"; next } on' "$REPO/docs/admin-guide.md" |
		sed "s|/project/|$SHARED/proj/|" | replace_config miopen-cache.conf
	capture -0 as_user alice srun -A projA "$P" standin 0 1
	assert_output "to $PROJECT/miopen-cache"
}

@test "every message that the troubleshooting page explains is one that the program has" {
	local source message count=0
	# String literals that were split over lines are joined again.
	source=$(cat "$REPO"/{shim,plugin,lib/*,lib/*/*}/*.[ch] | tr -d '\t\n' | sed 's/" *"//g')
	# shellcheck disable=SC2016 # Markdown's backquotes
	while read -r message; do
		[[ $source == *"$message"* ]] || fail "the source lacks: $message"
		count=$((count + 1))
	done < <(grep '^| `' "$REPO/docs/troubleshooting.md" | cut -d'|' -f2 | grep -o '`[^`]*`' | tr -d '`')
	assert test "$count" -gt 20
}

# anchors PAGE: the names by which a link reaches the page's headings.
anchors() {
	awk '/^```/ { code = !code } !code && sub(/^#+ /, "") { print tolower($0) }' "$1" | tr -cd 'a-z0-9_ \n-' | tr ' ' -
}

@test "every link between the pages leads to a file, and to its heading" {
	local page link file count=0
	for page in "$REPO"/{*.md,docs/*.md,tests/README.md}; do
		while read -r link; do
			file=${page%/*}/${link%%#*}
			[[ $link != '#'* ]] || file=$page
			assert test -e "$file"
			[[ $link != *'#'* ]] || grep -qx -- "${link#*#}" < <(anchors "$file") || fail "$page: $link has no heading"
			count=$((count + 1))
		done < <(grep -oE '\]\([^):]+\)' "$page" | sed 's/^](//; s/.$//')
	done
	assert test "$count" -gt 20
}
