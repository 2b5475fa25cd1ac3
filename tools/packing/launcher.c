// The `stepscope` that a wheel puts on PATH. It becomes the real program, which lies inside the
// Python package with its libraries. A script would do, but would add Python's start to each call.
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

// Where installers put packages, seen from the folder above the one for programs.
static const char* const package_folders[] = {
    "lib*/py*/*-packages",  // An environment, the system, --user and --prefix.
    "lib*/python",          // --home.
    ".",                    // --target.
    "..",                   // A wheel that is only unpacked, as in the cache that uv links to.
};

// Finds the programs that an installation with this launcher could have.
static void find_programs(const char* launcher, glob_t* found) {
  // Escaped, since a folder's name may hold a bracket or a star.
  char escaped[2 * PATH_MAX] = {0};
  for (size_t length = 0; *launcher != '\0' && length + 2 < sizeof escaped; ++launcher) {
    if (strchr("\\*?[", *launcher) != NULL) escaped[length++] = '\\';
    escaped[length++] = *launcher;
  }
  const char* prefix = dirname(dirname(escaped));
  for (size_t index = 0; index < sizeof package_folders / sizeof *package_folders; ++index) {
    char pattern[3 * PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s/stepscope/_native/bin/stepscope", prefix,
             package_folders[index]);
    if (glob(pattern, 0, NULL, found) == 0) return;
  }
}

// Several Pythons may share a prefix, as with --user. The last to install wrote this launcher.
static char* last_installed(const glob_t* found) {
  char* last = found->gl_pathv[0];
  time_t last_time = 0;
  for (size_t index = 0; index < found->gl_pathc; ++index) {
    // Of the folder, since the file may be a link to an older one in a cache.
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", found->gl_pathv[index]);
    struct stat status;
    if (stat(dirname(folder), &status) == 0 && status.st_mtime > last_time) {
      last = found->gl_pathv[index];
      last_time = status.st_mtime;
    }
  }
  return last;
}

int main(int argc, char** argv) {
  // pipx links to the launcher, so its real place counts. If its folder is itself a link to
  // somewhere else, only the path that it was started by leads to the packages.
  char real[PATH_MAX] = {0};
  glob_t found = {0};
  if (readlink("/proc/self/exe", real, sizeof real - 1) > 0) find_programs(real, &found);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the path over as a number.
  if (found.gl_pathc == 0) find_programs((const char*)getauxval(AT_EXECFN), &found);

  if (argc > 0 && found.gl_pathc > 0) {
    argv[0] = last_installed(&found);
    execv(argv[0], argv);
    fprintf(stderr, "stepscope: %s does not start: %s\n", argv[0], strerror(errno));
  } else {
    fprintf(stderr,
            "stepscope: the package that was installed with %s is not there; install it again, or "
            "run `python -m stepscope`\n",
            real);
  }
  return 2;
}
