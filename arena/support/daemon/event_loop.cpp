#include "arena/support/daemon/event_loop.hpp"

#include <event2/event.h>

#include <utility>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/service.hpp"

namespace larder::program {
namespace {

// An event that could not be added would never fire, and the program would hang with no error message.
void add_event(event* added, const timeval* timeout) noexcept {
  if (event_add(added, timeout) != 0 && errno == ENOMEM) exit_out_of_memory();
}

}  // namespace

EventLoop::EventLoop(Timers timers) {
  event_config* config = event_config_new();
  if (config == nullptr) throw std::bad_alloc();
  event_config_set_flag(config,
                        EVENT_BASE_FLAG_NOLOCK | (timers == Timers::precise ? EVENT_BASE_FLAG_PRECISE_TIMER : 0));
  base_ = event_base_new_with_config(config);
  event_config_free(config);
  if (base_ == nullptr) throw os_error("cannot make an event loop");
}

EventLoop::~EventLoop() { event_base_free(base_); }

void EventLoop::run_once() { run(EVLOOP_ONCE); }

void EventLoop::run_ready() { run(EVLOOP_ONCE | EVLOOP_NONBLOCK); }

void EventLoop::run(int flags) {
  if (event_base_loop(base_, flags) < 0) throw os_error("the event loop failed");
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

Event::Event(EventLoop& loop, int fd, short what, Callback callback) : loop_(loop), callback_(std::move(callback)) {
  const auto call = [](evutil_socket_t, short, void* argument) {
    auto* self = static_cast<Event*>(argument);
    self->loop_.guard(self->callback_);
  };
  event_ = event_new(loop.base(), fd, what, call, this);
  if (event_ == nullptr) throw std::bad_alloc();
}

Event::~Event() { event_free(event_); }

void Event::stop() noexcept { event_del(event_); }

Watch::Watch(EventLoop& loop, int fd, For readiness, Callback callback)
    : Event(loop, fd, EV_PERSIST | (readiness == For::reading ? EV_READ : EV_WRITE), std::move(callback)) {
  start();
}

void Watch::start() noexcept { add_event(handle(), nullptr); }

Timer::Timer(EventLoop& loop, Callback callback) : Event(loop, -1, 0, std::move(callback)) {}

void Timer::start(std::chrono::microseconds delay) noexcept {
  const auto count = std::max(delay, std::chrono::microseconds::zero()).count();
  const timeval time{count / 1'000'000, count % 1'000'000};
  add_event(handle(), &time);
}

bool Timer::running() const noexcept { return event_pending(handle(), EV_TIMEOUT, nullptr) != 0; }

SignalWatch::SignalWatch(EventLoop& loop, int signal, Callback callback)
    : Event(loop, signal, EV_SIGNAL | EV_PERSIST, std::move(callback)) {
  add_event(handle(), nullptr);
}

}  // namespace larder::program
