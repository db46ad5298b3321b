// SimGrid (S4U) baseline and oracle for collsim. See docs/performance.md.
#include <simgrid/s4u.hpp>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;
using Clock = std::chrono::steady_clock;

constexpr double BANDWIDTH = 50e9; // B/s in each direction
constexpr double LATENCY = 1e-6;   // s per link

[[noreturn]] static void fail(const std::string& why) {
  std::fprintf(stderr, "error: %s\n", why.c_str());
  std::_Exit(2);
}

[[noreturn]] static void usage() {
  fail("usage: run ring|ring-slow|ring-slow-serial|alltoall RANKS BYTES\n"
       "       run flows|flows-weighted FILE");
}

static double number(const std::string& text, const std::string& what) {
  char* end = nullptr;
  double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end || !std::isfinite(value) || value < 0)
    fail(what + ": '" + text + "' is not a non-negative number");
  return value;
}

static uint64_t count(const std::string& text, const std::string& what) {
  double value = number(text, what);
  if (value < 1 || value > 9e15 || value != std::floor(value))
    fail(what + ": '" + text + "' is not a positive whole number");
  return static_cast<uint64_t>(value);
}

// A non-blocking switch: each rank has its own up link and down link.
static std::vector<sg::Host*> make_switch(size_t ranks, bool slow_rank0) {
  auto* zone = sg::create_star_zone("switch");
  std::vector<sg::Host*> hosts;
  for (size_t r = 0; r < ranks; r++) {
    auto name = std::to_string(r);
    auto* host = zone->create_host(name, 1e9)->seal();
    auto* link = zone->create_split_duplex_link(name, slow_rank0 && r == 0 ? BANDWIDTH / 2 : BANDWIDTH);
    link->set_latency(LATENCY)->seal();
    zone->add_route(host->get_netpoint(), nullptr, nullptr, nullptr,
                    {{link, sg::LinkInRoute::Direction::UP}}, true);
    hosts.push_back(host);
  }
  zone->seal();
  return hosts;
}

static double last_finish = 0;
static uint64_t finished = 0;
static int token; // the payload of every message

// Both patterns use put_async rather than detach() or sendto(): SimGrid 3.32 keeps all
// detached comms in one list and scans it at each completion, which is far slower.
static void ring(const std::vector<sg::Host*>& hosts, uint64_t chunk, bool serial) {
  size_t n = hosts.size();
  static std::vector<size_t> received(n);
  for (size_t r = 0; r < n; r++) {
    size_t next = (r + 1) % n;
    auto* in = sg::Mailbox::by_name(std::to_string(r));
    auto* out = sg::Mailbox::by_name(std::to_string(next));
    auto actor = sg::Actor::create("rank", hosts[r], [=] {
      std::deque<sg::CommPtr> sends;
      for (size_t step = 1, steps = 2 * (n - 1); step <= steps; step++) {
        sends.push_back(out->put_async(&token, chunk));
        in->get<int>();
        received[r]++;
        finished++;
        // Collect sends already delivered (takes no simulated time), or all if we must block.
        size_t keep = serial || step == steps ? 0 : step - std::min(step, received[next]);
        for (; sends.size() > keep; sends.pop_front()) sends.front()->wait();
      }
      last_finish = sg::Engine::get_clock();
    });
    in->set_receiver(actor); // data moves without waiting for the receive to be posted
  }
}

static void alltoall(const std::vector<sg::Host*>& hosts, uint64_t chunk) {
  size_t n = hosts.size();
  static std::vector<sg::Mailbox*> boxes;
  for (size_t r = 0; r < n; r++) boxes.push_back(sg::Mailbox::by_name(std::to_string(r)));
  for (size_t r = 0; r < n; r++)
    boxes[r]->set_receiver(sg::Actor::create("rank", hosts[r], [=] {
      std::vector<sg::CommPtr> sends;
      for (size_t k = 1; k < n; k++) sends.push_back(boxes[(r + k) % n]->put_async(&token, chunk));
      for (auto& send : sends) {
        send->wait();
        finished++;
      }
      last_finish = sg::Engine::get_clock();
    }));
}

// A flow first waits out its path latency, using no bandwidth, then moves its bytes.
// CM02 shares a link in proportion to 1/(path latency). For equal shares the links are
// given no latency and the same wait is added to the flow's start instead.
static void flows(sg::Engine& engine, const std::string& path, bool weighted) {
  struct Link { sg::Link* link; double latency; };
  struct Flow { double start; uint64_t bytes; sg::Host* from; sg::Host* to; double finish; };
  std::ifstream file(path);
  if (!file) fail("cannot read " + path);
  auto* zone = sg::create_star_zone("flows");
  auto* sink = zone->create_host("sink", 1e9)->seal();
  zone->add_route(nullptr, sink->get_netpoint(), nullptr, nullptr, {}, false);
  std::map<std::string, Link> links;
  std::vector<Flow> all;
  std::string line;
  for (int line_no = 1; std::getline(file, line); line_no++) {
    std::istringstream in(line.substr(0, line.find('#')));
    std::vector<std::string> w;
    for (std::string word; in >> word;) w.push_back(word);
    if (w.empty()) continue;
    auto at = path + ":" + std::to_string(line_no);
    if (w[0] == "link" && w.size() == 4) {
      double bandwidth = number(w[2], at), latency = number(w[3], at);
      if (bandwidth == 0) fail(at + ": bandwidth must be positive");
      if (links.count(w[1])) fail(at + ": link " + w[1] + " is declared twice");
      auto* link = zone->create_link("link-" + w[1], bandwidth);
      links[w[1]] = {link->set_latency(weighted ? latency : 0)->seal(), latency};
    } else if (w[0] == "flow" && w.size() >= 4) {
      std::vector<sg::LinkInRoute> route;
      std::set<std::string> seen;
      double latency = 0;
      for (size_t i = 3; i < w.size(); i++) {
        auto found = links.find(w[i]);
        if (found == links.end()) fail(at + ": link " + w[i] + " is not declared above");
        if (!seen.insert(w[i]).second) fail(at + ": link " + w[i] + " is used twice by one flow");
        route.emplace_back(found->second.link);
        latency += found->second.latency;
      }
      auto* source = zone->create_host("flow-" + std::to_string(all.size()), 1e9)->seal();
      zone->add_route(source->get_netpoint(), nullptr, nullptr, nullptr, route, false);
      all.push_back({number(w[1], at) + (weighted ? 0 : latency), count(w[2], at), source, sink, -1});
    } else {
      fail(at + ": expected 'link NAME BYTES_PER_S LATENCY_S' or 'flow START_S BYTES LINK...'");
    }
  }
  zone->seal();
  for (auto& flow : all)
    sg::Actor::create("flow", flow.from, [&flow] {
      sg::this_actor::sleep_until(flow.start);
      sg::Comm::sendto(flow.from, flow.to, flow.bytes);
      flow.finish = sg::Engine::get_clock();
    });
  engine.run();
  for (size_t i = 0; i < all.size(); i++) {
    if (all[i].finish < 0) fail("flow " + std::to_string(i) + " did not finish");
    std::printf("{\"flow\":%zu,\"finish_s\":%.15g}\n", i, all[i].finish);
  }
}

int main(int argc, char** argv) {
  auto began = Clock::now();
  if (argc < 2) usage();
  std::string name = argv[1];
  bool oracle = name == "flows" || name == "flows-weighted";
  bool is_ring = name == "ring" || name == "ring-slow" || name == "ring-slow-serial";
  if (!(oracle && argc == 3) && !((is_ring || name == "alltoall") && argc == 4)) usage();

  std::vector<std::string> options = {
      "harness", "--log=root.thres:warning", "--cfg=network/model:CM02",
      "--cfg=network/crosstraffic:0", "--cfg=network/latency-factor:1",
      "--cfg=network/bandwidth-factor:1", "--cfg=network/weight-S:0",
      "--cfg=network/TCP-gamma:1e30", // a window so large that it never binds
      "--cfg=network/optim:Lazy", "--cfg=contexts/stack-size:256", "--cfg=contexts/guard-size:0"};
  if (oracle) { // timed cases keep the defaults (1e-9 s, 1e-5)
    options.push_back("--cfg=surf/precision:1e-15");
    // With 1/latency weights, rounding exceeds a tight solver precision and SimGrid aborts.
    if (name == "flows") options.push_back("--cfg=maxmin/precision:1e-10");
  }
  std::vector<char*> args;
  for (auto& option : options) args.push_back(option.data());
  int arg_count = static_cast<int>(args.size());
  args.push_back(nullptr);
  sg::Engine engine(&arg_count, args.data());

  if (oracle) {
    flows(engine, argv[2], name == "flows-weighted");
  } else {
    uint64_t ranks = count(argv[2], "RANKS"), bytes = count(argv[3], "BYTES");
    if (ranks < 2 || bytes % ranks) fail("RANKS must be at least 2 and divide BYTES");
    auto hosts = make_switch(ranks, is_ring && name != "ring");
    if (is_ring) ring(hosts, bytes / ranks, name == "ring-slow-serial");
    else alltoall(hosts, bytes / ranks);
    engine.run();
    if (finished != (is_ring ? 2 : 1) * ranks * (ranks - 1)) fail("some flows did not finish");
    rusage use{};
    getrusage(RUSAGE_SELF, &use);
    std::printf("{\"case\":\"%s\",\"ranks\":%llu,\"bytes\":%llu,\"simulated_s\":%.12g,"
                "\"wall_s\":%.4f,\"max_rss_kb\":%ld}\n",
                name.c_str(), (unsigned long long)ranks, (unsigned long long)bytes, last_finish,
                std::chrono::duration<double>(Clock::now() - began).count(), use.ru_maxrss);
  }
  std::fflush(stdout);
  std::_Exit(0); // tearing the platform down is not simulation work
}
