#include "bpf/packets.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include <deque>

#include "bpf/words.h"
#include "schema/network.h"

// Only network_header is taken from the sk_buff. The transport's header is found from the IP
// header, since on the way in the kernel notes its place late. Nothing past the linear part is
// read.
namespace bpf {
namespace {

using probe::constant;
using probe::Expr;
using schema::Operator;
using schema::Packet;

class PacketWriter {
 public:
  PacketWriter(Frame& frame, Kernel& kernel, Address place, Label fault)
      : frame_(frame),
        kernel_(kernel),
        place_(place),
        fault_(fault),
        words_(
            frame,
            [this](const Expr& leaf, Label /*fault*/) {
              frame_.load(r0, variables_.at(leaf.number));
            },
            Words::Space::only_kernel) {}

  void write();

 private:
  /// A word that the program can set and read again.
  [[nodiscard]] Expr variable();
  void set(const Expr& variable, const Expr& value);
  void put(std::size_t offset, unsigned size, const Expr& value);
  void jump_if(const Expr& left, If condition, std::int64_t right, Label to);
  [[nodiscard]] Expr of_buffer(const char* member, unsigned size) {
    return probe::load(plus(buffer_, kernel_.offset_of("sk_buff", member)), size);
  }
  [[nodiscard]] Expr in_header(std::size_t offset, unsigned size) const {
    return probe::load(plus(header_, offset), size);
  }
  [[nodiscard]] Expr number_in_header(std::size_t offset) const {
    return binary(Operator::swap, in_header(offset, 2), constant(2));
  }
  void require_bytes(std::size_t size);
  void skip(const Expr& size);

  void write_network(Packet::Network network);
  void write_ipv4();
  void write_ipv6();
  void write_transport();

  Frame& frame_;
  Kernel& kernel_;
  Address place_;
  Label fault_;
  Words words_;
  std::deque<Frame::Temporary> variables_;
  Expr buffer_ = variable();    // The sk_buff.
  Expr header_ = variable();    // The one that is being read.
  Expr end_ = variable();       // Of the linear part.
  Expr protocol_ = variable();  // Of that header.
  Expr scrap_ = variable();
  Label transport_ = frame_.label();
  Label fragment_ = frame_.label();
  Label done_ = frame_.label();
};

Expr PacketWriter::variable() {
  variables_.emplace_back(frame_);
  return probe::leaf(Expr::Kind::argument, variables_.size() - 1);
}

void PacketWriter::set(const Expr& variable, const Expr& value) {
  words_.evaluate(value, fault_);
  frame_.store(variables_.at(variable.number), r0);
}

void PacketWriter::put(std::size_t offset, unsigned size, const Expr& value) {
  words_.evaluate(value, fault_);
  frame_.store(place_ + offset, r0, size);
}

void PacketWriter::jump_if(const Expr& left, If condition, std::int64_t right, Label to) {
  words_.evaluate(left, fault_);
  frame_.jump_if(r0, condition, right, to);
}

void PacketWriter::require_bytes(std::size_t size) {
  jump_if(binary(Operator::sub, end_, header_), If::less, static_cast<std::int64_t>(size), done_);
}

void PacketWriter::skip(const Expr& size) {
  set(header_, binary(Operator::add, header_, size));
}

/// The sk_buff's length counts from its data, which moves as headers are pushed and pulled.
void PacketWriter::write_network(Packet::Network network) {
  put(offsetof(Packet, network), 2, constant(network));
  put(offsetof(Packet, length), 4,
      binary(Operator::add, of_buffer("len", 4),
             binary(Operator::sub, of_buffer("data", 8), header_)));
}

void PacketWriter::write_ipv4() {
  constexpr std::uint64_t kMapped = 0xffff0000;  // The bytes 0, 0, 0xff, 0xff.
  set(scrap_, binary(Operator::mul, bits(in_header(0, 1), 0, 4), constant(4)));
  jump_if(scrap_, If::below, sizeof(iphdr), done_);
  write_network(Packet::kIpv4);
  for (const auto& [to, from] :
       {std::pair(offsetof(Packet, source), offsetof(iphdr, saddr)),
        std::pair(offsetof(Packet, destination), offsetof(iphdr, daddr))}) {
    put(to + 8, 4, constant(kMapped));
    put(to + 12, 4, in_header(from, 4));
  }
  set(protocol_, in_header(offsetof(iphdr, protocol), 1));
  jump_if(number_in_header(offsetof(iphdr, frag_off)), If::any_bits, IP_OFFMASK, fragment_);
  skip(scrap_);
  frame_.jump(transport_);
}

void PacketWriter::write_ipv6() {
  constexpr int kMostExtensions = 4;
  constexpr std::size_t kExtensionUnit = 8;
  constexpr int kFragmentOffset = 0xfff8;
  require_bytes(sizeof(ip6_hdr));
  write_network(Packet::kIpv6);
  for (std::size_t at = 0; at < 2 * sizeof(Packet::Address); at += 4)
    put(offsetof(Packet, source) + at, 4, in_header(offsetof(ip6_hdr, ip6_src) + at, 4));
  set(protocol_, in_header(offsetof(ip6_hdr, ip6_nxt), 1));
  skip(constant(sizeof(ip6_hdr)));
  for (int count = 0; count < kMostExtensions; ++count) {
    const Label is_extension = frame_.label();
    const Label has_length = frame_.label();
    put(offsetof(Packet, protocol), 1, protocol_);
    for (const int number : {IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_DSTOPTS, IPPROTO_FRAGMENT})
      frame_.jump_if(r0, If::equal, number, is_extension);
    frame_.jump(transport_);
    frame_.place(is_extension);
    require_bytes(kExtensionUnit);
    set(scrap_, protocol_);
    set(protocol_, in_header(offsetof(ip6_ext, ip6e_nxt), 1));
    jump_if(scrap_, If::not_equal, IPPROTO_FRAGMENT, has_length);
    jump_if(number_in_header(offsetof(ip6_frag, ip6f_offlg)), If::any_bits, kFragmentOffset,
            fragment_);
    frame_.place(has_length);
    // A fragment's header has 0 in the place of a length.
    skip(binary(Operator::mul, plus(in_header(offsetof(ip6_ext, ip6e_len), 1), 1),
                constant(kExtensionUnit)));
  }
  frame_.jump(transport_);
}

void PacketWriter::write_transport() {
  const Label has_ports = frame_.label();
  const Label is_udp = frame_.label();
  const Label is_icmp = frame_.label();
  put(offsetof(Packet, protocol), 1, protocol_);
  frame_.jump_if(r0, If::equal, IPPROTO_UDP, is_udp);
  for (const int number : {IPPROTO_TCP, IPPROTO_SCTP})
    frame_.jump_if(r0, If::equal, number, has_ports);
  for (const int number : {int{IPPROTO_ICMP}, int{IPPROTO_ICMPV6}})
    frame_.jump_if(r0, If::equal, number, is_icmp);
  put(offsetof(Packet, transport), 2, constant(Packet::kWithoutPorts));
  frame_.jump(done_);

  frame_.place(is_icmp);
  require_bytes(2);
  put(offsetof(Packet, source_port), 2, in_header(0, 2));
  put(offsetof(Packet, transport), 2, constant(Packet::kIcmp));
  frame_.jump(done_);

  // A socket writes its IP header before its UDP header, whose bytes are stale until then. Such a
  // packet has no device yet, and its UDP length is right only by chance.
  frame_.place(is_udp);
  require_bytes(sizeof(udphdr));
  jump_if(of_buffer("dev", 8), If::not_equal, 0, has_ports);
  jump_if(of_buffer("skb_iif", 4), If::not_equal, 0, has_ports);
  set(scrap_, binary(Operator::add, of_buffer("len", 4),
                     binary(Operator::sub, of_buffer("data", 8), header_)));
  jump_if(binary(Operator::sub, number_in_header(offsetof(udphdr, len)), scrap_), If::not_equal, 0,
          done_);

  frame_.place(has_ports);
  require_bytes(4);
  put(offsetof(Packet, source_port), 4, in_header(0, 4));
  put(offsetof(Packet, transport), 2, constant(Packet::kPorts));
  frame_.jump(done_);
}

void PacketWriter::write() {
  constexpr int kUnset = 0xffff;
  const Label may_be_ip = frame_.label();
  const Label is_ipv6 = frame_.label();
  const int ipv4 = htons(ETH_P_IP);
  const int ipv6 = htons(ETH_P_IPV6);
  frame_.store(variables_.at(buffer_.number), r0);
  put(offsetof(Packet, length), 4, of_buffer("len", 4));
  // On the way out, the type is 0 until the packet is whole.
  set(protocol_, of_buffer("protocol", 2));
  put(offsetof(Packet, ether_type), 2, protocol_);
  for (const int type : {0, ipv4, ipv6}) frame_.jump_if(r0, If::equal, type, may_be_ip);
  put(offsetof(Packet, network), 2, constant(Packet::kNotIp));
  frame_.jump(done_);

  frame_.place(may_be_ip);
  set(header_, of_buffer("network_header", 2));
  for (const int unset : {0, kUnset}) frame_.jump_if(r0, If::equal, unset, done_);
  set(scrap_, of_buffer("head", 8));
  set(header_, binary(Operator::add, scrap_, header_));
  set(end_, binary(Operator::add, scrap_, of_buffer("tail", 4)));
  require_bytes(sizeof(iphdr));
  words_.evaluate(bits(in_header(0, 1), 4, 4), fault_);
  frame_.jump_if(r0, If::equal, 6, is_ipv6);
  frame_.jump_if(r0, If::not_equal, 4, done_);
  jump_if(protocol_, If::equal, ipv6, done_);
  write_ipv4();
  frame_.place(is_ipv6);
  jump_if(protocol_, If::equal, ipv4, done_);
  write_ipv6();

  frame_.place(transport_);
  write_transport();
  frame_.place(fragment_);
  put(offsetof(Packet, protocol), 1, protocol_);
  put(offsetof(Packet, transport), 2, constant(Packet::kLaterFragment));
  frame_.place(done_);
}

}  // namespace

void describe_packet(Frame& frame, Kernel& kernel, Address place, Label fault) {
  PacketWriter(frame, kernel, place, fault).write();
}

}  // namespace bpf
