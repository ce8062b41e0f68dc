#include "supervisor/http/site.hpp"

#include <httplib.h>

#include "control/snapshot_json.hpp"
#include "status_html.hpp"
#include "supervisor/http/metrics.hpp"

namespace tuowei2::supervisor::http {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";

/// httplib's own sockets bound neither a request's headers nor its whole time, so it only ever sees memory.
class MemoryStream final : public httplib::Stream {
 public:
  MemoryStream(std::string_view input, std::string& output) : input_{input}, output_{output} {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* ptr, std::size_t size) override {
    size = input_.copy(ptr, size);
    input_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }
  ssize_t write(const char* ptr, std::size_t size) override {
    output_.append(ptr, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  std::string_view input_;
  std::string& output_;
};

struct LivePage {
  std::string_view path;
  const char* content_type;
  std::string (*render)(const Snapshot&);
};

std::string render_json(const Snapshot& snapshot) {
  std::string text;
  control::JsonWriter json{text};
  write_json(json, snapshot);
  return text + '\n';
}

constexpr auto kLivePages = std::to_array<LivePage>({
    {"/healthz", kPlainText, [](const Snapshot&) { return std::string{"ok\n"}; }},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", render_metrics},
    {"/status.json", "application/json", render_json},
});

void refuse(httplib::Response& response, int status, const std::string& why) {
  response.status = status;
  response.set_content(why + '\n', kPlainText);
}

}  // namespace

class Site::Router final : private httplib::Server {
 public:
  explicit Router(std::function<const Snapshot*()> look) : look_{std::move(look)} {
    set_default_headers({{"Cache-Control", "no-store"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Content-Security-Policy",
                          "default-src 'none'; connect-src 'self'; img-src data:; "
                          "style-src 'unsafe-inline'; script-src 'unsafe-inline'"}});
    // Before routing, so that no request's body is read.
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      serve(request, response);
      return HandlerResponse::Handled;
    });
  }

  std::string respond(std::string_view head) {
    // No page needs a header, and some are costly: httplib matches Range by recursion as deep as it is long.
    const std::string request = std::string{head.substr(0, head.find('\n'))} + "\n\r\n";
    std::string response;
    MemoryStream stream{request, response};
    bool closed = false;
    process_request(stream, true, closed, {});
    return response;
  }

 private:
  void serve(const httplib::Request& request, httplib::Response& response) const {
    if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD");
      return refuse(response, 405, "HTTP is read-only here: make changes with tuowei2-cli");
    }
    if (request.path == "/") return response.set_content(kStatusHtml, "text/html; charset=utf-8");
    const auto* page = std::ranges::find(kLivePages, request.path, &LivePage::path);
    if (page == kLivePages.end()) {
      return refuse(response, 404, "there is no such page: try /, /metrics, /healthz or /status.json");
    }
    const Snapshot* snapshot = look_();
    if (snapshot == nullptr) {
      return refuse(response, 503,
                    "the supervisor's loop does not answer: it is starting, stopping or stuck");
    }
    response.set_content(page->render(*snapshot), page->content_type);
  }

  std::function<const Snapshot*()> look_;
};

Site::Site(std::function<const Snapshot*()> look) : router_{std::make_unique<Router>(std::move(look))} {}
Site::~Site() = default;

std::string Site::respond(std::string_view head) { return router_->respond(head); }

}  // namespace tuowei2::supervisor::http
