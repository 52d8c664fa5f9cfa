-- SPDX-License-Identifier: BSD-3-Clause
-- RoCEv2's RD and XRC services, and dpverbs' SRD. Other packets go to Wireshark's own dissector.

local ROCE_PORT, BTH_LEN, ICRC_LEN = 4791, 12, 4
local RD, XRC, SRD = 0x40, 0xa0, 0xc0
local SERVICES = { [RD] = "RD", [XRC] = "XRC", [SRD] = "SRD" }

-- Each has its name, the services that have it, and its headers.
local OPERATIONS = {
	[0x00] = { "SEND First", { RD, XRC } },
	[0x01] = { "SEND Middle", { RD, XRC } },
	[0x02] = { "SEND Last", { RD, XRC } },
	[0x03] = { "SEND Last with immediate", { RD, XRC }, "ImmDt" },
	[0x04] = { "SEND Only", { RD, XRC, SRD } },
	[0x05] = { "SEND Only with immediate", { RD, XRC, SRD }, "ImmDt" },
	[0x06] = { "WRITE First", { RD, XRC }, "RETH" },
	[0x07] = { "WRITE Middle", { RD, XRC } },
	[0x08] = { "WRITE Last", { RD, XRC } },
	[0x09] = { "WRITE Last with immediate", { RD, XRC }, "ImmDt" },
	[0x0a] = { "WRITE Only", { RD, XRC, SRD }, "RETH" },
	[0x0b] = { "WRITE Only with immediate", { RD, XRC, SRD }, "RETH", "ImmDt" },
	[0x0c] = { "READ request", { RD, XRC, SRD }, "RETH" },
	[0x0d] = { "READ response First", { RD, XRC }, "AETH" },
	[0x0e] = { "READ response Middle", { RD, XRC } },
	[0x0f] = { "READ response Last", { RD, XRC }, "AETH" },
	[0x10] = { "READ response Only", { RD, XRC, SRD }, "AETH" },
	[0x11] = { "Acknowledge", { RD, XRC, SRD }, "AETH" },
	[0x12] = { "Atomic acknowledge", { RD, XRC }, "AETH", "AtomicAckETH" },
	[0x13] = { "Compare-and-swap", { RD, XRC }, "AtomicETH" },
	[0x14] = { "Fetch-and-add", { RD, XRC }, "AtomicETH" },
	[0x15] = { "RESYNC", { RD } },
	[0x16] = { "SEND Last with invalidate", { XRC }, "IETH" },
	[0x17] = { "SEND Only with invalidate", { XRC }, "IETH" },
	[0x1c] = { "FLUSH", { RD, XRC }, "FETH", "RETH" },
	[0x1d] = { "ATOMIC WRITE", { RD, XRC }, "RETH" },
}
local FIRST_RESPONSE, ACKNOWLEDGE, LAST_RESPONSE = 0x0d, 0x11, 0x12

-- What each service puts before those.
local BEFORE_REQUEST = { [RD] = "RDETH DETH", [XRC] = "XRCETH", [SRD] = "SRDETH DETH" }
local BEFORE_RESPONSE = { [RD] = "RDETH", [XRC] = "", [SRD] = "SRDETH DETH" }

local VERDICTS = { [0] = "not seen", "executed", "no receive", "bad QP or Q_Key", "wrong length",
	"access error", "operational error", "forgotten" }
local SELECTIVITIES = { [0] = "range", "region" }
local SYNDROMES = { [0x60] = "sequence NAK", [0x61] = "invalid request NAK",
	[0x62] = "access NAK", [0x63] = "operational NAK", [0x64] = "invalid RD request NAK" }
for code = 0, 31 do
	SYNDROMES[code], SYNDROMES[0x20 + code] = "ACK", "RNR NAK"
end

local function headers_of(service, operation)
	local is_response = operation >= FIRST_RESPONSE and operation <= LAST_RESPONSE
	local headers = {}

	for name in (is_response and BEFORE_RESPONSE or BEFORE_REQUEST)[service]:gmatch("%S+") do
		table.insert(headers, name)
	end
	if not (is_response and service == SRD) then
		for i = 3, #OPERATIONS[operation] do
			table.insert(headers, OPERATIONS[operation][i])
		end
	end
	return headers
end

local opcode_names, opcode_headers = {}, {}
for operation, row in pairs(OPERATIONS) do
	for _, service in ipairs(row[2]) do
		opcode_names[service + operation] = SERVICES[service] .. " " .. row[1]
		opcode_headers[service + operation] = headers_of(service, operation)
	end
end

local proto = Proto("dpverbs", "RoCEv2 RD, XRC and SRD")
local fields = {}

local function field(name, label, at, size, radix, names, mask)
	fields[name] = ProtoField["uint" .. 8 * size]("dpverbs." .. name, label, radix, names, mask)
	return { field = fields[name], at = at, size = size }
end

local HEX, DEC = base.HEX, base.DEC
local HEADERS = {
	BTH = { size = BTH_LEN,
		field("bth.opcode", "Opcode", 0, 1, HEX, opcode_names),
		field("bth.se", "Solicited event", 1, 1, DEC, nil, 0x80),
		field("bth.m", "MigReq", 1, 1, DEC, nil, 0x40),
		field("bth.padcnt", "Pad count", 1, 1, DEC, nil, 0x30),
		field("bth.tver", "Version", 1, 1, DEC, nil, 0x0f),
		field("bth.p_key", "P_Key", 2, 2, HEX),
		field("bth.destqp", "Destination QP", 5, 3, HEX),
		field("bth.a", "AckReq", 8, 1, DEC, nil, 0x80),
		field("bth.psn", "PSN", 9, 3, DEC) },
	RDETH = { size = 4, field("rdeth.eec", "EE context", 1, 3, HEX) },
	XRCETH = { size = 4, field("xrceth.srq", "XRC SRQ", 1, 3, HEX) },
	SRDETH = { size = 8,
		field("srdeth.session", "Session", 0, 4, HEX),
		field("srdeth.offset", "Offset", 4, 1, DEC),
		field("srdeth.attempt", "Attempt", 5, 1, DEC),
		field("srdeth.age", "Age", 6, 2, HEX) },
	DETH = { size = 8,
		field("deth.q_key", "Q_Key", 0, 4, HEX),
		field("deth.srcqp", "Source QP", 5, 3, HEX) },
	RETH = { size = 16,
		field("reth.va", "Address", 0, 8, HEX),
		field("reth.r_key", "R_Key", 8, 4, HEX),
		field("reth.dmalen", "Length", 12, 4, DEC) },
	AtomicETH = { size = 28,
		field("atomiceth.va", "Address", 0, 8, HEX),
		field("atomiceth.r_key", "R_Key", 8, 4, HEX),
		field("atomiceth.swapdt", "Swap or add", 12, 8, HEX),
		field("atomiceth.cmpdt", "Compare", 20, 8, HEX) },
	AETH = { size = 4,
		field("aeth.syndrome", "Syndrome", 0, 1, HEX, SYNDROMES),
		field("aeth.msn", "MSN", 1, 3, DEC) },
	AtomicAckETH = { size = 8, field("atomicacketh.origremdt", "Original value", 0, 8, HEX) },
	ImmDt = { size = 4, field("immdt", "Immediate data", 0, 4, HEX) },
	IETH = { size = 4, field("ieth", "R_Key to invalidate", 0, 4, HEX) },
	FETH = { size = 4,
		field("feth.selectivity", "Selectivity", 3, 1, DEC, SELECTIVITIES, 0x30),
		field("feth.placement", "Placement", 3, 1, HEX, nil, 0x0f) },
}
fields.age_ns = ProtoField.uint64("dpverbs.srdeth.age_ns", "Age in nanoseconds")
fields.verdict = ProtoField.uint8("dpverbs.verdict", "Verdict", DEC, VERDICTS)
fields.payload = ProtoField.bytes("dpverbs.payload", "Payload")
fields.icrc = ProtoField.uint32("dpverbs.icrc", "ICRC", HEX)
proto.fields = fields

local too_short = ProtoExpert.new("dpverbs.too_short", "The packet is too short for its opcode",
	expert.group.MALFORMED, expert.severity.ERROR)
local cut = ProtoExpert.new("dpverbs.cut", "The capture holds only part of the packet",
	expert.group.UNDECODED, expert.severity.NOTE)
local unknown = ProtoExpert.new("dpverbs.unknown", "The service has no such opcode",
	expert.group.PROTOCOL, expert.severity.WARN)
proto.experts = { too_short, cut, unknown }

-- Some headers add to their subtree, and return words for the Info column.
local REMARKS = {
	BTH = function(range)
		return (" QP=0x%06x PSN=%d"):format(range(5, 3):uint(), range(9, 3):uint())
	end,
	RDETH = function(range) return (" EEC=0x%06x"):format(range(1, 3):uint()) end,
	XRCETH = function(range) return (" SRQ=0x%06x"):format(range(1, 3):uint()) end,
	AETH = function(range) return " " .. (SYNDROMES[range(0, 1):uint()] or "reserved") end,
	SRDETH = function(range, tree)
		local attempt, age = range(5, 1):uint(), range(6, 2)

		if age:uint() ~= 0xffff then
			local ns = UInt64(age:bitfield(5, 11)):lshift(age:bitfield(0, 5))

			tree:add(fields.age_ns, age, ns):set_generated()
		end
		return attempt > 0 and " attempt=" .. attempt or ""
	end,
}

-- Returns where the header ends, or nil if it is not all there.
local function add_header(name, tvb, at, pinfo, tree)
	local header = HEADERS[name]

	if at + header.size > tvb:reported_len() - ICRC_LEN then
		tree:add_proto_expert_info(too_short)
		return nil
	elseif at + header.size > tvb:len() then
		return nil
	end
	local range = tvb(at, header.size)
	local subtree = tree:add(range, name)

	for _, each in ipairs(header) do
		subtree:add(each.field, range(each.at, each.size))
	end
	if REMARKS[name] then
		pinfo.cols.info:append(REMARKS[name](range, subtree))
	end
	return at + header.size
end

local function add_verdicts(tvb, range, tree)
	local first = tvb(9, 3):uint() - tvb(BTH_LEN + 4, 1):uint()

	for i = 0, range:len() - 1 do
		local psn = (first + i) % 0x1000000

		tree:add(fields.verdict, range(i, 1)):append_text(", PSN " .. psn)
	end
end

local function add_payload(tvb, at, tree)
	local icrc_at = tvb:reported_len() - ICRC_LEN
	local ends = icrc_at - tvb(1, 1):bitfield(2, 2)
	local captured = math.min(ends, tvb:len()) - at

	if ends < at then
		tree:add_proto_expert_info(too_short)
	elseif captured > 0 then
		local subtree = tree:add(fields.payload, tvb(at, captured))

		if tvb(0, 1):uint() == SRD + ACKNOWLEDGE then
			add_verdicts(tvb, tvb(at, captured), subtree)
		end
	end
	if tvb:len() == tvb:reported_len() then
		tree:add(fields.icrc, tvb(icrc_at, ICRC_LEN))
	end
end

local function dissect(tvb, opcode, pinfo, tree)
	local at = add_header("BTH", tvb, 0, pinfo, tree)

	if not opcode_headers[opcode] then
		tree:add_proto_expert_info(unknown)
		return
	end
	for _, name in ipairs(opcode_headers[opcode]) do
		at = at and add_header(name, tvb, at, pinfo, tree)
	end
	if at then
		add_payload(tvb, at, tree)
	end
end

local ports = DissectorTable.get("udp.port")
local built_in = ports:get_dissector(ROCE_PORT)

function proto.dissector(tvb, pinfo, root)
	local opcode = tvb:len() > 0 and tvb(0, 1):uint() or 0
	local service = SERVICES[opcode - opcode % 0x20]

	if not service then
		return built_in:call(tvb, pinfo, root)
	end
	local tree = root:add(proto, tvb())

	pinfo.cols.protocol = "RRoCE"
	pinfo.cols.info = opcode_names[opcode] or ("%s opcode 0x%02x"):format(service, opcode)
	if tvb:len() < tvb:reported_len() then
		tree:add_proto_expert_info(cut)
	end
	dissect(tvb, opcode, pinfo, tree)
	return tvb:len()
end

ports:add(ROCE_PORT, proto)
