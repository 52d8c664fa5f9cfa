foreach name : ['hello', 'read_file']
  executable(name, name + '.c', dependencies: dpverbs_dep)
endforeach
