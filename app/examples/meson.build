foreach name : ['callback', 'datagram', 'hello', 'read_file']
  executable(name, name + '.c', dependencies: [dpverbs_dep, dependency('threads')])
endforeach
