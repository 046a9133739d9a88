#include "why/guards.h"

#include "base/text.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using Numbers = std::vector<unsigned>;

constexpr std::string_view kSource = R"(int control(struct device *dev, int op,
            int size)
{
	int error, end; /* if (3) { */
	if (op < 0 ||
	    op > 9)
		return -EINVAL;
	if (size < 0) // }
		return -EINVAL;
#ifdef TRACE
	note("} if (");
#endif
	end = dev->start + size;
	if (end < size)
		return -ERANGE;
	if (op == ATTACH) {
		error = -EEXIST;
		if (dev->owner)
			goto out;
		error = attach(dev);
		goto out;
	}
	error = -ENOTTY;
	switch (op) {
	case READ:
		if (dev->owner)
			error = read(dev);
		else
			error = -ENOENT;
		break;
	case WRITE:
		if (!dev->owner) {
			error = -ENOENT;
			break;
		}
		for_each_part(part, dev)
			error = write(part);
	}
out:
	if (dev->is_locked)
		unlock(dev);
	return error;
})";

why::Body body_of(std::string_view text) {
  const std::vector<std::string_view> lines = base::lines(text);
  return why::statements_of({lines.begin(), lines.end()}, 1);
}

Numbers lines_of(const why::Guards& guards) {
  Numbers lines;
  for (const why::Statement* guard : guards) lines.push_back(guard->first);
  return lines;
}

TEST_CASE("conditions are found by any of their lines, and not in comments or strings") {
  const why::Body body = body_of(kSource);
  Numbers found;
  for (unsigned line = 1; line <= 43; ++line) {
    if (const why::Statement* condition = why::condition_at(body, line))
      found.push_back(condition->first);
  }
  CHECK(found == Numbers{5, 5, 8, 14, 16, 18, 24, 26, 32, 36, 40});
}

TEST_CASE("guards with the same statement are twins, and an assignment leads to its test") {
  const why::Body body = body_of(kSource);
  CHECK(lines_of(why::twin_guards(body, *why::condition_at(body, 8))) == Numbers{5, 8});
  CHECK(lines_of(why::twin_guards(body, *why::condition_at(body, 14))) == Numbers{14});
  CHECK(why::test_after(body, 13) == why::condition_at(body, 14));
  CHECK(why::test_after(body, 23) == nullptr);
}

TEST_CASE("a condition that cannot have chosen the error gives way to those that can") {
  const auto [line, error, choosers] = GENERATE(table<unsigned, std::string, Numbers>({
      {5, "EINVAL", {5}},
      {18, "EEXIST", {18}},
      {24, "ENOTTY", {24}},
      {16, "EEXIST", {18}},
      {24, "ENOENT", {26, 32}},
  }));
  const why::Body body = body_of(kSource);
  const auto always = [](const why::Statement&) { return true; };
  CHECK(lines_of(why::choosers_from(body, *why::condition_at(body, line), error, always)) ==
        choosers);
}

TEST_CASE("a call on the way to a conversion is a suspect only if it may be inlined") {
  const why::Body body = body_of(R"(int look_up(struct table *table)
{
	int error = -EAGAIN;
	if (table)
		error = search(table);
	if (error == -EAGAIN)
		error = -ENETUNREACH;
	return error;
})");
  const bool is_inlined = GENERATE(true, false);
  const why::Guards guards = why::choosers_from(body, *why::condition_at(body, 4), "ENETUNREACH",
                                                [&](const why::Statement&) { return is_inlined; });
  CHECK(lines_of(guards) == (is_inlined ? Numbers{4, 6} : Numbers{6}));
}

TEST_CASE("a test of a variable that is then returned only forwards it") {
  const why::Body body = body_of(R"(int write(struct file *file)
{
	int ret = check(file);
	if (ret)
		return ret;
	ret = prepare(file);
	if (ret < 0)
		goto out;
	ret = lock(file);
	if (ret)
		return -EFBIG;
	ret = -EFBIG;
	if (too_large(file, ret))
		goto out;
	ret = copy(file);
out:
	return ret;
})");
  Numbers forwarding;
  for (const unsigned line : {4, 7, 10, 13}) {
    if (why::only_forwards(body, *why::condition_at(body, line), "EFBIG"))
      forwarding.push_back(line);
  }
  CHECK(forwarding == Numbers{4, 7});
}

TEST_CASE("a test of an error that is set in advance leaves the choice to the condition before") {
  const std::string test = GENERATE("error", "unlikely(error < 0)", "error != 0");
  const why::Body body = body_of(R"(int lock(long size)
{
	int error = -ENOMEM;
	if (size <= limit)
		error = apply(size);
	unlock();
	if ()" + test + R"()
		return error;
	return populate(size);
})");
  const auto always = [](const why::Statement&) { return true; };
  CHECK(lines_of(why::choosers_from(body, *why::condition_at(body, 4), "ENOMEM", always)) ==
        Numbers{4});
  CHECK(why::only_forwards(body, *why::condition_at(body, 7), "ENOMEM"));
}

TEST_CASE("a test for no result only fills in the error, unless the result is new") {
  const why::Body body = body_of(R"(int write(struct pipe *pipe)
{
	int ret = flush(pipe);
	if (is_full(pipe)) {
		if (!ret)
			ret = -EAGAIN;
	}
	if (is_open(pipe)) {
		ret = copy(pipe);
		if (!ret)
			ret = -EAGAIN;
	}
	if (ret == 0)
		ret = -EAGAIN;
	return ret;
})");
  Numbers filling;
  for (const unsigned line : {4, 5, 8, 10, 13}) {
    if (why::only_fills_in(body, *why::condition_at(body, line), "EAGAIN")) filling.push_back(line);
  }
  CHECK(filling == Numbers{5});
}

TEST_CASE("an errno is known by its other name") {
  const why::Body body =
      body_of("int stop(int users) { if (users) return -EWOULDBLOCK; return 0; }");
  CHECK(why::may_choose(body, *why::condition_at(body, 1), "EAGAIN"));
  CHECK_FALSE(why::may_choose(body, *why::condition_at(body, 1), "EBUSY"));
}

TEST_CASE("text that is cut anywhere, or nested without end, gives no statements") {
  for (std::size_t size = 0; size < kSource.size(); ++size)
    CHECK(body_of(kSource.substr(0, size)).empty());
  CHECK(body_of(std::string(100'000, '{') + std::string(100'000, '}')).empty());
  CHECK(body_of("{ goto nowhere; }").empty());
}

TEST_CASE("a value that was not taken stands for the switch above it") {
  const std::vector<std::string> source = {"void reset(struct sock *sk)",
                                           "{",
                                           "  switch (sk->state) {",
                                           "  case SENT:",
                                           "    err = ECONNREFUSED;",
                                           "    break;",
                                           "  default:",
                                           "    err = ECONNRESET;",
                                           "    count = 0;",
                                           "  }",
                                           "  done(sk, err);",
                                           "}"};
  const why::Body body = why::statements_of(source, 1);
  const why::Statement* choice = why::choice_around(body, 8, "ECONNREFUSED");
  REQUIRE(choice != nullptr);
  CHECK(choice->first == 3);
  CHECK(why::choice_around(body, 9, "ECONNREFUSED") == nullptr);
  CHECK(why::choice_around(body, 8, "EPIPE") == nullptr);
}

}  // namespace
}  // namespace tests
