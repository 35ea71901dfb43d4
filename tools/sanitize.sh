#!/usr/bin/env bash
# Runs the tests under GCC's sanitizers, on each set of vector kernels. From the top of the checkout:
#   tools/sanitize.sh address|thread [regular expression for the test files]
# `address` includes the undefined-behaviour sanitizer. The build is kept for the next run.
set -euo pipefail
case ${1:-} in
  address) flags="-fsanitize=address,undefined -fno-sanitize-recover=undefined" runtime=libasan.so ;;
  thread) flags="-fsanitize=thread" runtime=libtsan.so ;;
  *) echo "Usage: tools/sanitize.sh address|thread [filter]" >&2 && exit 2 ;;
esac
work=${TMPDIR:-/tmp}/thetahat-$1
mkdir -p "$work/library" "$work/thetahat"
git ls-files -z DESCRIPTION NAMESPACE LICENSE src | xargs -0 cp -u --parents -t "$work/thetahat"
rm -rf "$work/thetahat/R" && cp -r R "$work/thetahat"
printf 'CXX17FLAGS = -O1 -g1 %s\nSHLIB_CXX17LDFLAGS = -shared %s\n' "$flags" "$flags" >"$work/Makevars"
R_MAKEVARS_USER=$work/Makevars \
  R CMD INSTALL --no-test-load --no-byte-compile -l "$work/library" "$work/thetahat"

# The runtime is loaded into R itself, not into the shell script that starts it. R frees little at
# exit, so leaks are not reported. A test forks while cli's timer thread is running.
export R_LIBS=$work/library NOT_CRAN=true OPENBLAS_NUM_THREADS=1
export ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0
preload="LD_PRELOAD=$(g++ -print-file-name=$runtime):$(g++ -print-file-name=libstdc++.so)"
for kernels in ${KERNELS:-baseline avx2 avx512}; do
  THETAHAT_TEST_KERNELS=$kernels FILTER=${2:-.} \
    R CMD env "$preload" "$(R RHOME)/bin/exec/R" --no-save --no-echo <<'END'
testthat::test_dir(
  "tests/testthat", filter = Sys.getenv("FILTER"), package = "thetahat", load_package = "installed",
  reporter = "summary"
)
END
done
