#include "tests/gpu_harness/fibers.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

namespace taper::harness {
namespace {

using boost::context::fiber;
using gpu::kLanes;

enum class Stop : std::uint8_t { Ready, Warp, Block, Grid, Done };

/// Where a thread waits: what for, and at which line or with how many bytes.
using Wait = std::pair<Stop, std::size_t>;

/// Two in turn, since one lane may bring its next value while another still reads the last.
struct alignas(16) Mailboxes {
  std::array<std::array<std::byte, std::size_t{128} * kLanes>, 2> bytes;
};

struct Thread {
  ThreadState state;
  Mailboxes* mailboxes = nullptr;
  unsigned exchanges = 0;
  Wait wait{Stop::Ready, 0};
  std::string fault;
  fiber scheduler;
  fiber own;
};

// One launch runs at a time.
Thread* current = nullptr;

std::vector<unsigned> shuffled(std::size_t count) {
  static std::minstd_rand random(1);
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

void suspend(Wait wait) {
  Thread& thread = *current;
  thread.wait = wait;
  thread.scheduler = std::move(thread.scheduler).resume();
}

/// Where all of them wait.
Wait commonWait(std::span<const Thread> threads) {
  if (std::ranges::count(threads, threads.front().wait, &Thread::wait) != std::ssize(threads)) {
    throw Fault("threads that must wait together went different ways");
  }
  return threads.front().wait;
}

class Block {
public:
  Block(const Launch& launch, unsigned number)
      : shared_(launch.sharedBytes, std::byte{0xFF}),
        mailboxes_(launch.threads / kLanes),
        threads_(launch.threads) {
    static boost::context::pooled_fixedsize_stack stacks(std::size_t{1} << 17);
    const gpu::Index3 grid = launch.grid;
    const gpu::Index3 block{number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y};
    for (unsigned index = 0; index < launch.threads; ++index) {
      Thread& thread = threads_[index];
      thread.state = {&launch, block, index, shared_};
      thread.mailboxes = &mailboxes_[index / kLanes];
      thread.own = fiber(std::allocator_arg, stacks, [&thread](fiber&& scheduler) {
        thread.scheduler = std::move(scheduler);
        try {
          thread.state.launch->body();
        } catch (const Fault& fault) {
          thread.fault = fault.what();
        }
        thread.wait = {Stop::Done, 0};
        return std::move(thread.scheduler);
      });
    }
  }

  /// To the grid's next barrier, or to the end.
  Wait advance() {
    for (;;) {
      for (const unsigned warp : shuffled(mailboxes_.size())) {
        advanceWarp(std::span(threads_).subspan(warp * kLanes, kLanes));
      }
      if (const Wait wait = commonWait(threads_); wait.first != Stop::Block) {
        return wait;
      }
    }
  }

private:
  static void advanceWarp(std::span<Thread> lanes) {
    const std::vector<unsigned> order = shuffled(kLanes);
    do {
      for (const unsigned lane : order) {
        current = &lanes[lane];
        current->own = std::move(current->own).resume();
        if (!current->fault.empty()) {
          throw Fault(current->fault);
        }
      }
    } while (commonWait(lanes).first == Stop::Warp);
  }

  std::vector<std::byte> shared_;
  std::vector<Mailboxes> mailboxes_;
  std::vector<Thread> threads_;
};

void runTogether(const Launch& launch, unsigned count) {
  std::deque<Block> blocks;
  for (unsigned number = 0; number < count; ++number) {
    blocks.emplace_back(launch, number);
  }
  for (Wait common; common.first != Stop::Done;) {
    common = {};
    for (const unsigned number : shuffled(count)) {
      const Wait wait = blocks[number].advance();
      if (common.first != Stop::Ready && wait != common) {
        throw Fault("blocks that must wait together went different ways");
      }
      common = wait;
    }
  }
}

}  // namespace

void run(const Launch& launch) {
  const unsigned count = launch.grid.x * launch.grid.y * launch.grid.z;
  if (launch.cooperative) {
    runTogether(launch, count);
    return;
  }
  for (const unsigned number : shuffled(count)) {
    if (Block(launch, number).advance().first != Stop::Done) {
      throw Fault("a grid's barrier needs a cooperative launch");
    }
  }
}

ThreadState& thisThread() {
  return current->state;
}

void waitForBlock(unsigned line) {
  suspend({Stop::Block, line});
}

void waitForGrid(unsigned line) {
  suspend({Stop::Grid, line});
}

const std::byte* exchangeBytes(const void* value, std::size_t size) {
  Thread& thread = *current;
  auto& mailbox = thread.mailboxes->bytes.at(thread.exchanges++ % 2);
  if (size * kLanes > mailbox.size()) {
    throw Fault("the harness has no room for so large a shuffle");
  }
  std::memcpy(&mailbox.at(thread.state.index % kLanes * size), value, size);
  suspend({Stop::Warp, size});
  return mailbox.data();
}

}  // namespace taper::harness
